---@meta luaexec.storage
-- For changing files safely, in src/binding/storage.c. Paths are as in core.files.

---@class storage
---@field make_hard_link fun(from: string, to: string): true?, string?, integer?
---@field make_special fun(path: string, type: FileType): true?, string?, integer?
---@field may_write fun(path: string): true?, string?, integer?
---@field sync fun(file: core.Descriptor): true?, string?, integer?
---@field sync_file_system fun(file: core.Descriptor): true?, string?, integer?
---@field truncate fun(file: core.Descriptor, size: integer): true?, string?, integer?
---@field copy fun(from: core.Descriptor, to: core.Descriptor, size: integer): true?, string?, integer? its start
---@field free_space fun(path: string): integer?, string?
---@field reserve fun(file: core.Descriptor, size: integer): true?, string?, integer? after its end
---@field is_open_for_writing fun(path: string): boolean by any process; only in a worker
---@field lease fun(file: core.Descriptor): true?, string?, integer? only in a worker
---@field mount_of fun(path: string): integer?, string?
---@field inheritance fun(folder: string): string equal for folders whose new files come out alike
---@field list_inodes fun(folder: string): table<string, integer>?, string?
---@field overlay_marks fun(path: string): boolean, boolean whether it is opaque, and whether a copy
---@field remove_overlay_mark fun(path: string) that of a copy
local storage = {}

return storage
