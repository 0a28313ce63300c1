---@meta luaexec.layers
-- For transactions, in src/binding/layers.c.

---@class layers
---@field marks fun(path: string): boolean, boolean whether it is opaque, and whether a copy
---@field unmark fun(path: string)
local layers = {}

return layers
