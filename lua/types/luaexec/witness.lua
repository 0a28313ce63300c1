---@meta luaexec.witness
-- In src/binding/witness.c.

---@class witness
---@field identify fun(paths: string[]): string differs once any of them is another file, or none
---@field open_mount_table fun(): core.Descriptor?, string?
---@field mounts_changed fun(table: core.Descriptor): boolean since it was opened, or last asked
local witness = {}

return witness
