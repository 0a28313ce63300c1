---@meta luaexec.toolkit
-- What the file tools need of C, in src/cli/toolkit.c. Only the luaexec program has this module.

---@class toolkit
---@field base64 fun(bytes: string): string
---@field copy_program fun(): core.Descriptor?, string? a sealed memfd that can be executed
---@field creation_mask fun(): integer the umask
local toolkit = {}

return toolkit
