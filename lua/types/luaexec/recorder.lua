---@meta luaexec.recorder
-- src/history/recorder.h, for the writer. Paths are relative to the workspace.

---@class Recorder
---@field note fun(self: Recorder, kind: "see"|"redate"|"write"|"arrive", path: string)
---@field note_removal fun(self: Recorder, path: string) of all that is there
---@field spare fun(self: Recorder, path: string) that file is going to be moved
---@field cancel fun(self: Recorder) nothing that it has noted was done

---@class recorders
---@field open fun(journal: core.Descriptor, kept: core.Descriptor, workspace: core.Descriptor, ...: integer): Recorder
---the last two are its room and its first serial
local recorders = {}

return recorders
