-- A real Postgres on the loopback, for one test.
local lu = require "luaunit"
local scene = require "support.scene"

local core = require "luaexec.core"
local tables = require "luaexec.base.tables"

-- Starts it until the test ends. Anybody may log in as `dev`.
return function(self, port)
  local folder = self:sh("ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -1"):match("%S+")
  lu.skipIf(not folder or not self:exists(folder .. "/initdb"), "Postgres is not installed")
  local as_user = {}
  if core.identity() == 0 then -- which Postgres refuses to be
    self:needs_namespaces()
    as_user = { "unshare", "--map-user=1", "--map-group=1" }
  end
  local data = self.outside .. "/postgres"
  local script = [[
    "$0/initdb" --no-sync -A trust -U dev "$1" >&2
    exec "$0/postgres" -D "$1" -h 127.0.0.1 -p "$2" -k '' -F -c dynamic_shared_memory_type=mmap]]
  local argv = tables.append(as_user, { "sh", "-ec", script, folder, data, tostring(port) })
  local running = self:spawn(argv)
  self:defer(function() -- or its shared memory would stay
    running.process:signal(core.SIGINT)
    running.process:wait()
  end)
  scene.eventually("Postgres is ready", function()
    return running.stderr:text():find("ready to accept") or running.stderr:text():find("error: ")
  end)
  lu.assertStrContains(running.stderr:text(), "ready to accept")
end
