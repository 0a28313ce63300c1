---@meta luaexec.witness
-- In src/binding/witness.c.

---What core.files was asked about, until this was closed.
---@class Evidence
---@field is_sound fun(self: Evidence): boolean false if it could not show every change
---@field holds fun(self: Evidence): boolean whether it is sound, and every answer is still the same

---@class witness
---@field gather fun(): Evidence
---@field open_mount_table fun(): core.Descriptor?, string?
---@field mounts_changed fun(table: core.Descriptor): boolean since it was opened, or last asked
local witness = {}

return witness
