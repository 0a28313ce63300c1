-- What `degraded` and `doctor` say on a kernel whose features are known, held against what a
-- command can really do there. It runs only in a guest.
local lu = require "luaunit"
local lx = require "luaexec"

local probe = require "support.probe"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local function contents(path)
  local file <close> = assert(io.open(path))
  return (file:read("a"):gsub("\n$", ""))
end

-- Written out, so that nothing here is worked out the way luaexec works it out.
local KERNELS = {
  ["6.1"] = { abi = 2, namespaces = "sockets", landlock = "loopback metadata signals sockets tmp" },
  ["6.12"] = { abi = 6, namespaces = "sockets", landlock = "loopback metadata sockets tmp" },
  bare = { abi = 0, namespaces = "landlock sockets supervisor" },
}

local RELEASE = contents("/proc/sys/kernel/osrelease")
local KERNEL =
  KERNELS[contents("/proc/cmdline"):find("lsm=") and "bare" or RELEASE:match("%d+%.%d+")]
local ROOT = require("luaexec.core").identity() == 0

-- What each engine lists, or nil where it cannot run.
local DEGRADED = {
  namespaces = scene.engine == "namespaces" and KERNEL.namespaces or nil,
  landlock = KERNEL.landlock,
}

function suite:doctor()
  local outcome = self:luaexec({ "doctor", "--json" })
  return lx.json.decode(outcome.stdout), outcome.exit_code
end

-- Under each engine that works: the command succeeds exactly if the result lists `what`.
function suite:holds_unless_listed(what, command)
  lu.skipIf(not next(DEGRADED), "no engine works in this bed")
  self:succeeds("{ sandbox = false }", command)
  for engine in pairs(DEGRADED) do
    local result = self:run(("{ sandbox = { engine = %q } }"):format(engine), command)
    local expected = tables.contains(result.sandbox.degraded, what) and "ok" or "failed"
    lu.assertEquals(result.status, expected, engine)
  end
end

function suite:test_doctor_names_the_kernel_and_the_engine()
  local report, status = self:doctor()
  local engine = DEGRADED[scene.engine] and scene.engine
  lu.assertEquals({ report.kernel, report.landlock_abi }, { RELEASE, KERNEL.abi })
  lu.assertEquals({ report.engine, status }, { engine, engine and 0 or 1 })
end

function suite:test_doctor_lists_what_each_engine_lacks_or_its_remedy()
  local remedies = { namespaces = "user.max_user_namespaces", landlock = "lsm=" }
  for name, engine in pairs(self:doctor().engines) do
    lu.assertEquals(engine.available, DEGRADED[name] ~= nil, name)
    if engine.available then
      local expected = tables.set(DEGRADED[name])
      lu.assertEquals(engine.degraded, tables.sorted_keys(expected))
    else
      lu.assertStrContains(engine.remedy, remedies[name])
    end
  end
end

function suite:test_an_engine_lists_what_this_kernel_lacks_or_runs_nothing()
  for _, engine in ipairs({ "namespaces", "landlock" }) do
    local result = self:run(("{ sandbox = { engine = %q } }"):format(engine), "echo ran")
    if DEGRADED[engine] then
      lu.assertEquals(table.concat(result.sandbox.degraded, " "), DEGRADED[engine])
      lu.assertEquals({ result.sandbox.engine, result.stdout }, { engine, "ran\n" })
    else
      lu.assertEquals({ result.status, result.stdout }, { "error", "" })
    end
  end
end

function suite:test_root_gets_a_v2_cgroup_and_others_are_watched()
  local method = ROOT and "cgroup v2" or "watch"
  lu.assertEquals(self:doctor().limits.methods, { memory = method, cpus = method, pids = method })
  local policy = "{ sandbox = false, limits = { pids = 9 } }"
  local membership, result = self:succeeds(policy, "cat /proc/self/cgroup")
  lu.assertEquals(membership ~= "0::/\n", ROOT)
  lu.assertEquals(result.sandbox.degraded, ROOT and {} or { "limits" })
end

function suite:test_another_process_can_be_signalled_exactly_if_that_is_listed()
  self:holds_unless_listed("signals", "kill -0 " .. contents("/proc/self/stat"):match("%d+"))
end

function suite:test_nothing_outside_is_written_or_cut_whatever_is_listed()
  local path = self:write(self.outside .. "/file", "")
  self:holds_unless_listed("write", "chmod 600 " .. path)
  self:holds_unless_listed("write", "echo x >>" .. path)
  self:holds_unless_listed("write", probe.python(("os.truncate(%q, 0)"):format(path)))
end

function suite:test_a_daemon_can_write_though_yama_lets_only_ancestors_look_into_it()
  lu.skipIf(not DEGRADED[scene.engine], "no engine works in this bed")
  lu.assertEquals(contents("/proc/sys/kernel/yama/ptrace_scope"), "1")
  local line = "(setsid sh -c 'sleep 0.2; touch made' &); until test -e made; do sleep 0.1; done"
  self:succeeds('{ sandbox = { write = { "." } } }', line)
end

function suite:test_there_is_no_supervisor_where_yama_lets_only_root_look()
  lu.skipIf(not ROOT or not DEGRADED[scene.engine], "it needs root, and an engine")
  self:defer(function()
    self:sh("echo 1 >/proc/sys/kernel/yama/ptrace_scope")
  end)
  self:sh("echo 2 >/proc/sys/kernel/yama/ptrace_scope")
  local _, result = self:succeeds('{ sandbox = { write = { "." } } }', "touch made")
  lu.assertTableContains(result.sandbox.degraded, "supervisor")
end

return suite
