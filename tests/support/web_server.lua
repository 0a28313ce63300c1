-- Starts web_server.py, for the proxy's tests and for benchmarks.
local lx = require "luaexec"

local loop = require "luaexec.base.loop"

local HERE = debug.getinfo(1, "S").source:match("^@(.*/)")

local Server = {}
Server.__index = Server

function Server:url(path, host)
  return ("%s://%s:%d%s"):format(self.scheme, host or "127.0.0.1", self.port, path)
end

-- A command line that downloads so many bytes, and prints how many came a second. It uses the
-- sandbox's proxy where there is one, which no_proxy would keep it from for this address.
function Server:download(bytes)
  return "curl -fsS --noproxy '' -o /dev/null -w '%{speed_download}' "
    .. self:url("/bytes/" .. bytes)
end

-- A line for each request so far: its method, Host and path.
function Server:requests()
  loop.sleep(0)
  return self.output:text():match("\n(.*)")
end

function Server:close()
  self.process:close()
end
Server.__close = Server.close

local web_server = {}

-- `options` may have a `folder` to serve, and a `certificate` and a `key` for TLS.
function web_server.start(options)
  options = options or {}
  local folder = options.folder or "/usr/share"
  local script = HERE .. (options.script or "web_server.py")
  local output, errors = lx.capture({ limit = "1M" }), lx.capture({ limit = "64k" })
  local process = assert(lx.spawn({
    argv = { "/usr/bin/python3", "-I", script, folder, options.certificate, options.key },
    env = { PATH = "/usr/bin:/bin", SECRET = options.secret },
    stdout = output,
    stderr = errors,
    timeout = "30m",
  }))
  for _ = 1, 3000 do
    local port = tonumber(output:text():match("^(%d+)\n"))
    if port then
      local scheme = options.key and "https" or "http"
      return setmetatable(
        { process = process, output = output, port = port, scheme = scheme },
        Server
      )
    end
    loop.sleep(0.01)
  end
  process:close()
  error("the web server did not start: " .. errors:text())
end

return web_server
