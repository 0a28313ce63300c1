---@meta luaexec.path_cache
-- In src/binding/path_cache.c.

---What core.files was asked about, until this was closed.
---@class PathSnapshot
---@field is_sound fun(self: PathSnapshot): boolean false if it could not show every change
---@field is_current fun(self: PathSnapshot): boolean whether it is sound, and every answer is still the same

---@class path_cache
---@field record fun(): PathSnapshot
---@field open_mount_table fun(): core.Descriptor?, string?
---@field mounts_changed fun(table: core.Descriptor): boolean since it was opened, or last asked
local path_cache = {}

return path_cache
