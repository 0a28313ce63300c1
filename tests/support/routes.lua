-- What the tests of routes share: both engines, a web server, and names that only luaexec knows.
local lu = require "luaunit"
local scene = require "support.scene"
local web_server = require "support.web_server"

local core = require "luaexec.core"

local routes = {}

-- No look-up can leave the machine: the name server's address is on the loopback.
local WITH_NAMES = [[
mount --bind "$0/etc/hosts" /etc/hosts
mount --bind "$0/etc/resolv.conf" /etc/resolv.conf
exec "$@"]]

local function under(engine, test)
  return function(self)
    if engine == "namespaces" then
      self:needs_namespaces()
    end
    lu.skipIf(engine == "landlock" and core.landlock_abi() < 4, "this Landlock knows no TCP")
    self.engine = engine
    test(self)
  end
end

function routes.add_for_each_engine(suite, tests)
  for name, test in pairs(tests) do
    for _, engine in ipairs({ "namespaces", "landlock" }) do
      suite[name .. "_under_" .. engine] = under(engine, test)
    end
  end
  return suite
end

function routes.suite()
  local suite = scene.suite()

  -- `network` and `more` are Lua source. Commands do not see the names of know_names().
  function suite:with(network, more)
    local sandbox = 'engine = "%s", write = { "." }, loopback = "shared", network = %s, hide = {%s}'
    sandbox = sandbox:format(self.engine or "auto", network, self.hides or "")
    return self:policy(('{ timeout = "1m", sandbox = { %s }, %s }'):format(sandbox, more or ""))
  end

  -- For luaexec, and for no command, web.test and db.test are 127.0.0.1. With `prelude`, which is
  -- shell text, it also has a network of its own.
  function suite:know_names(prelude)
    self:needs_namespaces()
    self:write(self.root .. "/etc/hosts", "127.0.0.1 localhost web.test db.test\n")
    self:write(self.root .. "/etc/resolv.conf", "nameserver 127.0.53.1\nsearch corp.test\n")
    local script = (prelude or "") .. "\n" .. WITH_NAMES
    self.launcher = { "unshare", prelude and "-Urmn" or "-Urm", "sh", "-ec", script, self.root }
    self.hides = '"/etc/hosts"'
  end

  -- Its /page is "hello".
  function suite:web()
    self:needs("/usr/bin/python3")
    self:needs("curl")
    self:write(self.outside .. "/page", "hello")
    local server = web_server.start({ folder = self.outside })
    self:defer(function()
      server:close()
    end)
    return server
  end

  -- Below those that the kernel hands out, so that it stays free.
  function suite:free_port()
    for _ = 1, 100 do
      local port = math.random(20000, 29999)
      local listener <close> = require("luaexec.inlet").listen(4, port)
      if listener then
        return port
      end
    end
    lu.fail("no port is free in " .. self.root)
  end

  local set_up = suite.setUp
  function suite:setUp()
    set_up(self)
    self.engine, self.hides = nil, nil
  end

  return suite
end

return routes
