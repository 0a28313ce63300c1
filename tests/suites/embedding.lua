-- Runs the examples in docs/embedding.md. Each prints "hello".
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local function environment()
  local env = hosts.client_env()
  env.LD_LIBRARY_PATH, env.LUA_CPATH = scene.build, scene.build .. "/?.so"
  return env
end

-- How each language's example becomes an argv.
local PREPARE = {
  c = function(self, code)
    self:write("host.c", code)
    self:sh('$CC $CFLAGS -I"$BUILD/include" host.c -o host ' .. hosts.SHARED, { env = hosts.env })
    return { "./host" }
  end,
  python = function(self, code)
    self:needs(hosts.python)
    lu.skipIf(hosts.sanitizers and code:find("ctypes"), "Python cannot load a sanitized library")
    return { hosts.python, self:write("host.py", code) }
  end,
  js = function(self, code)
    hosts.install_node_client(self)
    return { "node", self:write("host.mjs", code) }
  end,
  lua = function(self, code)
    lu.skipIf(hosts.sanitizers, "a stock Lua cannot load a sanitized module")
    return { "lua5.4", self:write("host.lua", code) }
  end,
}

for language, prepare in pairs(PREPARE) do
  for number, code in ipairs(hosts.examples("embedding.md", language)) do
    suite[("test_%s_example_%d_says_hello"):format(language, number)] = function(self)
      lu.assertEquals(hosts.succeeds(self, prepare(self, code), { env = environment() }), "hello\n")
    end
  end
end

return suite
