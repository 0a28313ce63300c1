---@meta luaexec.socket
-- TCP that never blocks, in src/binding/socket.c. An address is its 4 or 16 bytes.

---Moves bytes from socket to socket inside the kernel. `move` returns how many it took, 0 at the
---end, and those of them that `to` had no room for; or false if it can take none.
---@class socket.Pump
---@field move fun(self: socket.Pump, from: core.Readable, to: core.Readable, most: integer): integer|false|nil, string
---@field close fun(self: socket.Pump)

---@class socket
---@field parse_address fun(text: string): string? its 4 or 16 bytes
---@field format_address fun(bytes: string): string
---@field accept fun(listener: core.Descriptor): core.Descriptor|false|nil, string? false: not yet
---@field connect fun(address: string, port: integer): core.Descriptor?, string? only begins to
---@field connected fun(fd: core.Descriptor): true?, string? how that ended, once `fd` is writable
---@field finish fun(fd: core.Descriptor) tells the peer that nothing more will be sent
---@field reset_on_close fun(fd: core.Descriptor) so that the peer sees a failure, not an end
---@field pump fun(): socket.Pump
local socket = {}

return socket
