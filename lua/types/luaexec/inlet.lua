---@meta luaexec.inlet
-- The sockets by which things come from a sandbox or for it, in src/binding/inlet.c.

---@class inlet
---@field EADDRINUSE integer
---@field ECONNREFUSED integer
---@field receive fun(fd: core.Descriptor, size: integer): string?, core.Descriptor? once it is readable
---@field receive_from fun(fd: core.Descriptor): string|false, string a datagram, and its sender
---@field send_to fun(fd: core.Descriptor, datagram: string, sender: string)
---@field listen fun(version: 4|6, port: integer): core.Descriptor?, string?, integer? on the loopback
---@field is_established fun(fd: core.Descriptor): boolean neither side has finished
---@field reset fun(fd: core.Descriptor) so that the peer sees a failure, not an end
local inlet = {}

return inlet
