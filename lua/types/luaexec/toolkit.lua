---@meta luaexec.toolkit
-- What the servers and their tools need of C, in src/cli/toolkit.c. Only the program has it.

---@class toolkit
---@field allow_more_descriptors fun(): integer, integer the soft limit, and what it was
---@field base64 fun(bytes: string): string
---@field copy_program fun(): core.Descriptor?, string? a sealed memfd that can be executed
---@field creation_mask fun(): integer the umask
---@field prepare_memory fun(size: integer): boolean as heap_prepare() in src/cli/heap.h
---@field return_free_memory fun() to the kernel
local toolkit = {}

return toolkit
