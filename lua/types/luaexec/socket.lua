---@meta luaexec.socket
-- TCP that never blocks, in src/binding/socket.c. An address is its 4 or 16 bytes.

---@class socket
---@field parse_address fun(text: string): string? its 4 or 16 bytes
---@field format_address fun(bytes: string): string
---@field listen fun(): core.Descriptor?, integer|string on the loopback, and at which port
---@field accept fun(listener: core.Descriptor): core.Descriptor|false|nil, string? false: not yet
---@field connect fun(address: string, port: integer): core.Descriptor?, string? only begins to
---@field connected fun(fd: core.Descriptor): true?, string? how that ended, once `fd` is writable
---@field finish fun(fd: core.Readable) tells the peer that nothing more will be sent
---@field reset_on_close fun(fd: core.Descriptor, is_on?: boolean) so that the peer sees a failure, not an end
---@field pair fun(): core.Descriptor?, core.Descriptor|string two connected Unix sockets
---@field listen_at fun(folder: core.Descriptor, name: string): core.Descriptor?, string?
---To a server of the same user. It gives false if there is none.
---@field connect_to fun(folder: core.Descriptor, name: string): core.Descriptor|false|nil, string?
---@field send_descriptor fun(over: core.Readable, fd: core.Readable): boolean?, string? false: not yet
---@field receive_descriptor fun(over: core.Readable): core.Descriptor|false|nil, string?
local socket = {}

return socket
