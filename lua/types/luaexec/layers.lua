---@meta luaexec.layers
-- For transactions, in src/binding/layers.c.

---@class layers
---@field marks fun(path: string): boolean, boolean whether it is opaque, and whether a copy
---@field unmark fun(path: string)
---@field link_count fun(path: string): integer
---@field make_hard_link fun(from: core.Descriptor, old: string, to: core.Descriptor, new: string): true?, string?
---@field make_special fun(folder: core.Descriptor, name: string, type: FileType): true?, string?
local layers = {}

return layers
