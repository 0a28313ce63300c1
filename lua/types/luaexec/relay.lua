---@meta _
-- The modules that only the relay has, in src/net.

---A call that has to wait returns false, and whether it waits for room. A failure is nil and why.
---@class tls.Session
---@field handshake fun(self: tls.Session): boolean?, any
---@field read fun(self: tls.Session): string|false|nil, any "" at the end
---@field write fun(self: tls.Session, bytes: string): boolean?, any takes them all, or is to be repeated
---@field flush fun(self: tls.Session): boolean?, any
---@field finish fun(self: tls.Session) to be flushed
---@field was_cut fun(self: tls.Session): boolean the peer has hung up without a close_notify
---@field close fun(self: tls.Session) the socket stays open

---`early` is what has been read from the socket already. Certificates are in DER.
---@class tls
---@field prepare fun()
---@field trust fun(root: string)
---@field to_server fun(fd: core.Descriptor, early: string, host: string): tls.Session
---@field to_client fun(fd: core.Descriptor, early: string, host: string): tls.Session
---@field found_authority fun(): string its certificate
---@field decode_pem fun(digits: string): string?
---@field sha1 fun(bytes: string): string

---@class splice
---@field pipe fun(): core.Descriptor?, core.Descriptor its outlet and its inlet
---@field move fun(from: core.Descriptor, to: core.Descriptor, most: integer): integer|false|nil

---`inflate` returns a piece, or nil for bad input; how much of the input is used now; and whether
---the stream may end there.
---@class gzip.Inflater
---@field inflate fun(self: gzip.Inflater, input: string, used: integer): string?, integer, boolean

---Returns a pipe that gives a line for each address, or ! and a problem.
---@alias names fun(name: string): core.Descriptor?, string?

---Takes the paths that stay readable.
---@alias confine fun(...: string): true?, string?
