-- Limits on a whole tree, in every test bed: with cgroups where they can be had, else watched.
local lu = require "luaunit"
local lx = require "luaexec"

local cgroupfs = require "luaexec.run.limits.cgroupfs"
local core = require "luaexec.core"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local ALL = '{ limits = { memory = "256m", cpus = 1, pids = 64 }, timeout = "2m" }'

local function limited(limits, more)
  return ('{ limits = { %s }, timeout = "2m", %s }'):format(limits, more or "")
end

-- Keeps that many MiB for long enough to be seen, even on a slow machine.
local function hog(megabytes, seconds)
  local code = "import time; kept = b'x' * (%d << 20); time.sleep(%g); print('survived')"
  return ('python3 -c "%s"'):format(code:format(megabytes, seconds or 0))
end

local function flood(count, seconds)
  return ("sh -c 'for i in $(seq %d); do sleep %g & done; wait; echo survived'"):format(
    count,
    seconds
  )
end

function suite:setUp()
  getmetatable(self).setUp(self)
  self.env.XDG_RUNTIME_DIR = os.getenv("XDG_RUNTIME_DIR") -- the way to a user's systemd
end

local methods

-- "cgroup v1", "cgroup v2" or "watch". Other tests hold the doctor to its word.
function suite:method(limit)
  methods = methods or lx.json.decode(self:luaexec({ "doctor", "--json" }).stdout).limits.methods
  return methods[limit]
end

function suite:needs_cgroup(limit)
  lu.skipIf(self:method(limit) == "watch", "no cgroup can be had here for " .. limit)
end

-- The folders of the cgroups that luaexec made for a process, from its /proc/PID/cgroup.
local function groups_in(membership)
  local groups = {}
  for _, place in pairs(cgroupfs.places(membership, cgroupfs.read("/proc/self/mountinfo"))) do
    groups[place.path] = place.path:find("/luaexec%-%d+%-%x+$") and true
  end
  return tables.sorted_keys(groups)
end

local function any_left(groups)
  for _, path in ipairs(groups) do
    if core.files.type(path) then
      return path
    end
  end
end

-- Starts a command that waits, and returns it with its cgroups.
function suite:start_waiting(marker)
  local command = ("cat /proc/self/cgroup; setsid sleep %s & echo ready; wait"):format(marker)
  local running = self:start({ self:policy(ALL), command })
  self:defer(function() -- the scene would kill luaexec and its keeper together
    running.process:signal(core.SIGTERM)
    running.wait()
  end)
  scene.eventually("the command starts", function()
    return running.stdout:text():find("ready") and scene.sleepers(marker) == 1
  end)
  local groups = groups_in(running.stdout:text())
  lu.assertNotNil(any_left(groups))
  return running, groups
end

function suite:test_a_command_that_passes_the_memory_limit_is_killed()
  self:needs("python3")
  local result = self:fails("SIGKILL", limited('memory = "48m"'), hog(120, 20))
  lu.assertEquals({ result.limit, result.stdout }, { "memory", "" })
  lu.assertStrContains(result.message, "limits.memory")
  local output, within = self:succeeds(limited('memory = "256m"'), hog(120, 0.1))
  lu.assertEquals({ output, within.limit }, { "survived\n" })
end

function suite:test_memory_counts_for_the_whole_tree_even_in_other_sessions()
  self:needs("python3")
  local policy, one = limited('memory = "100m"'), "setsid " .. hog(60, 20) .. " & "
  lu.assertEquals(self:run(policy, one .. one .. "wait -n").limit, "memory")
  lu.assertNil(select(2, self:succeeds(policy, hog(60, 0.1))).limit)
end

function suite:test_memory_counts_after_the_main_thread_has_left()
  self:needs("python3")
  local code = [[
import ctypes, threading, time
def hog():
    while "Z" not in open("/proc/self/stat").read().split():
        time.sleep(0.01)
    kept = b"x" * (120 << 20)
    time.sleep(20)
threading.Thread(target=hog).start()
ctypes.CDLL(None).pthread_exit(0)]]
  lu.assertEquals(
    self:fails("SIGKILL", limited('memory = "48m"'), { "python3", "-c", code }).limit,
    "memory"
  )
end

function suite:test_a_kill_for_memory_is_not_put_down_to_cpu_time()
  self:needs_cgroup("memory")
  local spin = "(ulimit -t 1; while :; do :; done); "
  local line = spin:rep(3) .. "dd if=/dev/zero of=/dev/null bs=120M count=1"
  lu.assertEquals(
    self:fails("SIGKILL", limited('memory = "16m", cpu_time = 2'), line).limit,
    "memory"
  )
end

function suite:test_a_memory_limit_without_its_unit_is_refused()
  lu.assertStrMatches(self:run(limited("memory = 512"), "true").message, ".*limits.memory.*1 MiB.*")
end

function suite:test_pages_that_forks_share_count_once()
  self:needs("python3")
  local _, result = self:succeeds(limited('memory = "128m"'), {
    "python3",
    "-c",
    [[
import os, time
kept = b"x" * (50 << 20)
for _ in range(4):
    if os.fork() == 0:
        time.sleep(0.4)
        os._exit(0)
for _ in range(4):
    os.wait()]],
  })
  lu.assertNil(result.limit)
end

function suite:test_address_space_that_is_only_reserved_is_free()
  self:needs("python3")
  local code =
    "import mmap, time; kept = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, 0); time.sleep(0.1)"
  self:succeeds(limited('memory = "48m"'), { "python3", "-c", code })
end

function suite:test_node_runs_under_a_memory_limit()
  self:needs("node")
  local code = "setTimeout(() => console.log(String(6 * 7)), 100)"
  lu.assertEquals(self:succeeds(ALL, { "node", "-e", code }), "42\n")
end

function suite:test_java_runs_under_a_memory_limit()
  self:needs("javac")
  self:write("A.java", "class A { public static void main(String[] a) { System.out.print(42); } }")
  lu.assertEquals(self:succeeds(limited('memory = "256m"'), { "java", "A.java" }), "42")
end

function suite:test_a_flood_of_processes_meets_the_pids_limit()
  local result = self:fails("SIGKILL|Cannot fork", limited("pids = 10"), flood(30, 20))
  lu.assertEquals({ result.limit, result.stdout }, { "pids", "" })
  local output, within = self:succeeds(limited("pids = 50"), flood(30, 0.1))
  lu.assertEquals({ output, within.limit }, { "survived\n" })
end

function suite:test_threads_count_as_pids()
  self:needs("python3")
  local code = [[
import sys, threading, time
for _ in range(30):
    threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
time.sleep(float(sys.argv[1]))]]
  lu.assertEquals(
    self:fails(
      "SIGKILL|can't start new thread",
      limited("pids = 10"),
      { "python3", "-c", code, "20" }
    ).limit,
    "pids"
  )
  self:succeeds(limited("pids = 50"), { "python3", "-c", code, "0.1" })
end

function suite:test_the_keeper_is_not_counted()
  lu.assertNil(select(2, self:succeeds(limited("pids = 1"), { "sleep", "0.1" })).limit)
end

-- A busy machine only lowers the share, so this cannot fail by being slow.
function suite:test_cpus_bounds_the_share_of_a_core()
  local spin = "(ulimit -t 1; while :; do :; done) & wait; true"
  local _, result = self:succeeds(limited("cpus = 0.25"), spin)
  lu.assertTrue(result.usage.cpu_ms >= 400, lx.json.encode(result))
  lu.assertTrue(result.usage.cpu_ms <= result.duration_ms / 2, lx.json.encode(result))
  lu.assertNil(result.limit)
end

function suite:test_a_throttled_shell_never_sees_its_job_stopped()
  local job = "set -m; (ulimit -t 1; while :; do :; done); echo $?"
  local nested = "set -m; bash -c " .. lx.quote(job .. "; exit") .. "; echo $?"
  lu.assertEquals(self:succeeds(limited("cpus = 0.5"), nested), "137\n0\n")
end

function suite:test_a_throttled_command_still_hears_its_timeout()
  local spin = "trap 'echo told; exit' TERM; echo ready >&2; while :; do :; done"
  local result = self:times_out("{ limits = { cpus = 0.2 }, grace = 60 }", { "sh", "-c", spin })
  lu.assertEquals(result.stdout, "told\n")
end

function suite:test_a_limit_is_degraded_exactly_when_no_cgroup_holds_the_command()
  for limit, amount in pairs({ memory = '"64m"', cpus = 1, pids = 20 }) do
    for _, sandbox in ipairs({ "sandbox = {}", "sandbox = false" }) do
      local policy = limited(limit .. " = " .. amount, sandbox)
      local membership, result = self:succeeds(policy, "cat /proc/self/cgroup")
      local watched = self:method(limit) == "watch"
      lu.assertEquals(tables.contains(result.sandbox.degraded, "limits"), watched, policy)
      lu.assertTrue(watched or #groups_in(membership) == 1, membership)
    end
  end
end

function suite:test_a_command_without_these_limits_gets_no_cgroup()
  local policy = limited("memory = false, open_files = 64")
  local membership, result = self:succeeds(policy, "cat /proc/self/cgroup")
  lu.assertEquals(membership, cgroupfs.read("/proc/self/cgroup"))
  lu.assertNotTableContains(result.sandbox.degraded, "limits")
end

function suite:test_limits_hold_without_a_sandbox_and_through_the_primitives()
  local result =
    self:fails("SIGKILL|Cannot fork", limited("pids = 10", "sandbox = false"), flood(30, 20))
  lu.assertEquals({ result.limit, result.sandbox.engine }, { "pids", "none" })
  local argv = { "sh", "-c", flood(30, 20) }
  local process <close> = assert(lx.spawn({ argv = argv, limits = { pids = 10 } }))
  lu.assertEquals(process:wait().limit, "pids")
end

function suite:test_limits_hold_on_a_terminal_and_under_a_run_hook()
  local hook = "run = function(plan, _, run) plan.tty = true return run(plan) end"
  lu.assertEquals(
    self:fails("SIGKILL|Cannot fork", limited("pids = 10", hook), flood(30, 20)).limit,
    "pids"
  )
end

function suite:test_a_confined_command_cannot_raise_its_limit()
  self:needs_cgroup("pids")
  local raise = [[
name=$(grep -o 'luaexec-[0-9]*-[0-9a-f]*$' /proc/self/cgroup)
echo 99 >"$(find /sys/fs/cgroup -type d -name "$name" 2>/dev/null)/pids.max"]]
  self:fails("Read-only file system", limited("pids = 20"), raise)
  self:succeeds(limited("pids = 20", "sandbox = false"), raise)
end

function suite:test_the_command_inherits_no_descriptor_of_a_cgroup()
  lu.assertEquals(self:succeeds(ALL, "ls /proc/self/fd"), self:succeeds("{}", "ls /proc/self/fd"))
end

function suite:test_no_cgroup_is_left_after_any_ending()
  self:needs_cgroup("memory")
  local policy = '{ limits = { memory = "64m", cpus = 1, pids = 20 }, idle_timeout = 10 }'
  for _, ending in ipairs({ "true", "setsid sleep 99 & exit 3", "kill -9 $$", "sleep 99" }) do
    local result = self:run(policy, "cat /proc/self/cgroup; " .. ending)
    local groups = groups_in(result.stdout)
    lu.assertNotNil(groups[1], result.message)
    lu.assertNil(any_left(groups))
  end
end

function suite:test_no_cgroup_is_left_by_a_program_that_does_not_start()
  self:needs_cgroup("memory")
  local parent = groups_in((self:succeeds(ALL, "cat /proc/self/cgroup")))[1]:match("^(.*)/")
  local script = 'echo $$; exec "$0" "$1" -- /no/such/program'
  local outcome = self:spawn({ "sh", "-c", script, scene.program, self:policy(ALL) }).wait()
  lu.assertEquals(outcome.exit_code, 127)
  for name in pairs(core.files.list(parent) or {}) do
    lu.assertNotStrContains(name, ("luaexec-%d-"):format(tonumber(outcome.stdout)))
  end
end

function suite:test_no_cgroup_is_left_after_a_cancel()
  self:needs_cgroup("memory")
  local running, groups = self:start_waiting(scene.marker())
  running.process:signal(core.SIGTERM)
  lu.assertEquals(running.wait().exit_code, 130)
  lu.assertNil(any_left(groups))
end

-- The shell lives on, or the test's own keeper would kill luaexec's along with it.
function suite:test_no_cgroup_is_left_when_luaexec_is_killed()
  self:needs_cgroup("memory")
  local marker = scene.marker()
  local command = ("cat /proc/self/cgroup; sleep %s"):format(marker)
  local script = '"$0" "$1" "$2" & echo $! >pid; exec sleep 170'
  local running = self:spawn({ "sh", "-c", script, scene.program, self:policy(ALL), command })
  scene.eventually("the command starts", function()
    return scene.sleepers(marker) == 1 and running.stdout:text() ~= "" and self:read("pid")
  end)
  local groups = groups_in(running.stdout:text())
  lu.assertNotNil(any_left(groups))
  self:sh('kill -9 "$(cat pid)"')
  scene.eventually("the cgroups go", function()
    return not any_left(groups)
  end)
  lu.assertEquals(scene.sleepers(marker), 0)
end

function suite:test_an_abandoned_cgroup_is_swept_and_one_in_use_is_not()
  self:needs_cgroup("memory")
  local _, groups = self:start_waiting(scene.marker())
  lu.skipIf(groups[1]:find("%.scope/[^/]*$"), "systemd removes what is left in a scope")
  local parent = groups[1]:match("^(.*)/")
  local old, fresh = ("%s/luaexec-0-%x"):format(parent, math.random(0)), parent .. "/luaexec-0-1"
  for _, path in ipairs({ old, fresh }) do
    assert(core.files.make_folder(path))
    self:defer(function()
      core.files.remove(path)
    end)
  end
  assert(core.files.set_time(fresh, core.wall_clock()))
  assert(core.files.set_time(old, 0))
  assert(core.files.set_time(groups[1], 0))
  self:succeeds(ALL, "true")
  lu.assertEquals(
    { any_left({ old }), any_left({ fresh }), any_left(groups) },
    { nil, fresh, groups[1] }
  )
end

function suite:test_the_kernel_is_given_the_amounts_and_no_swap()
  self:needs_cgroup("memory")
  local expected = {
    ["memory.max"] = "268435456",
    ["memory.swap.max"] = "0",
    ["cpu.max"] = "100000 100000",
    ["memory.limit_in_bytes"] = "268435456",
    ["memory.memsw.limit_in_bytes"] = "268435456",
    ["cpu.cfs_quota_us"] = "100000",
    ["pids.max"] = "65", -- with the supervisor
  }
  local seen = 0
  for _, path in ipairs((select(2, self:start_waiting(scene.marker())))) do
    for file, value in pairs(expected) do
      local found = cgroupfs.read(path .. "/" .. file)
      lu.assertEquals(found or value .. "\n", value .. "\n", file)
      seen = seen + (found and 1 or 0)
    end
  end
  lu.assertTrue(seen > 0)
end

function suite:test_alone_in_a_v2_cgroup_luaexec_steps_aside_and_back()
  local own = cgroupfs.places_of("self").memory
  local usable = self:method("memory") == "cgroup v2"
    and not core.files.type(own.path .. "/cgroup.type")
  lu.skipIf(not usable, "this needs the root of a cgroup v2 hierarchy, to delegate a part of it")
  local home = ("%s/limits-test-%x"):format(own.path, math.random(0))
  assert(core.files.make_folder(home))
  self:defer(function()
    cgroupfs.persist(function()
      return cgroupfs.remove(home)
    end)
  end)
  local function run_in_home(company)
    local script = 'echo 0 >"$0/cgroup.procs"; %s "$1" --json "$2" "cat /proc/self/cgroup"; true'
    local argv =
      { "sh", "-c", script:format(company and "" or "exec"), home, scene.program, self:policy(ALL) }
    return lx.json.decode(self:spawn(argv).wait().stdout)
  end

  local alone = run_in_home(false)
  lu.assertEquals(groups_in(alone.stdout)[1]:match("^(.*)/"), home)
  lu.assertNotTableContains(alone.sandbox.degraded, "limits")
  lu.assertNotTableContains(core.files.list(home), "directory")
  lu.assertNotStrContains(cgroupfs.read(home .. "/cgroup.subtree_control"), "memory")
  lu.assertNotStrContains(run_in_home(true).stdout, home:match("[^/]*$") .. "/")
end

function suite:test_cgroups_are_found_under_any_mount_layout()
  local mounts = [[
30 1 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
31 1 0:2 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct
32 1 0:3 /box /my\040groups rw - cgroup cgroup rw,memory
33 1 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw,nsdelegate
]]
  lu.assertEquals(
    cgroupfs.places("3:cpuset:/x\n2:cpu,cpuacct:/\n1:memory:/box/a\n0::/b:c\n", mounts),
    {
      cpu = { path = "/sys/fs/cgroup/cpu,cpuacct", version = 1 },
      memory = { path = "/my groups/a", version = 1 },
      pids = { path = "/sys/fs/cgroup/unified/b:c", version = 2 },
    }
  )
  lu.assertEquals(cgroupfs.places("1:memory:/elsewhere\n0::/../outside\n", mounts), {})
  lu.assertEquals(cgroupfs.places("", ""), {})
end

function suite:test_a_bad_amount_names_its_field()
  for _, limit in ipairs({ 'memory = "lots"', "cpus = 0", "cpus = 0.001", "pids = 1.5" }) do
    local result = self:run(limited(limit), "true")
    lu.assertEquals(result.status, "error")
    lu.assertStrContains(result.message, "limits." .. limit:match("%a+") .. " must be")
  end
end

function suite:test_amounts_beyond_the_machine_are_no_error()
  local _, result = self:succeeds(limited('memory = "900t", cpus = 60000, pids = 1e12'), "true")
  lu.assertEquals(result.sandbox, select(2, self:succeeds(ALL, "true")).sandbox)
end

function suite:test_the_doctor_says_how_to_get_a_cgroup_where_one_is_missing()
  local watched = false
  for _, limit in ipairs({ "memory", "cpus", "pids" }) do
    watched = watched or self:method(limit) == "watch"
  end
  local report = self:luaexec({ "doctor" }).stdout
  lu.assertStrContains(report, watched and "limits: degraded" or "limits: enforced by the kernel")
  lu.assertEquals(report:find("to get a cgroup") ~= nil, watched)
end

return suite
