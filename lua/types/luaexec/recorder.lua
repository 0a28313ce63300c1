---@meta luaexec.recorder
-- src/history/recorder.h, for the writer. Paths are relative to the workspace.

---@class Recorder
---@field note fun(self: Recorder, kind: "see"|"redate"|"write"|"arrive", path: string)
---@field note_removal fun(self: Recorder, path: string) of all that is there
---@field spare fun(self: Recorder, path: string) that file is going to be moved
---@field cancel fun(self: Recorder) nothing that it has noted was done

---@param journal core.Descriptor
---@param kept core.Descriptor
---@param workspace core.Descriptor
---@param room integer
---@param first_serial integer
---@return Recorder
return function(journal, kept, workspace, room, first_serial) end
