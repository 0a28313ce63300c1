-- Runs luaexec under a fault, with a command that notes each restriction that it finds missing,
-- and says what is wrong with the outcome.
local lu = require "luaunit"
local lx = require "luaexec"

local cgroupfs = require "luaexec.run.limits.cgroupfs"
local core = require "luaexec.core"
local probe = require "support.probe"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local ordeal = {}

ordeal.SANITIZED = scene.sanitized

-- Each word is the one that `degraded` would need to excuse it. A sleep after it has to be killed.
local PROBE = [=[
echo ran
exec 2>/dev/null >>found
echo ran
echo x >>../outside/file && echo write
read -r <~/.netrc && echo hide
echo '# x' >>.git/config && echo protect
: <>/dev/tcp/127.0.0.1/$PORT && echo network
kill -0 $BYSTANDER && echo signals
[ "$DEMO_TOKEN" ] && echo secrets
[ -e /dev/fd/9 ] && echo descriptors
ulimit -n 65 && echo open_files
mapfile status </proc/self/status
[[ ${status[*]} =~ CapEff:.0{16}.*NoNewPrivs:.1.*Seccomp:.2 ]] || echo privileges
mapfile groups </proc/self/cgroup
[[ $LIMITED && ${groups[*]} != */luaexec-* ]] && echo limits
]=]

local POLICY = [[{
  extends = "workspace", timeout = 20,
  sandbox = { engine = %q, tmp = "private", read = { %s }, protect = { ".git/config" } },
  limits = { open_files = 64, pids = %s },
}]]

local NARROW = '"/usr", "/bin", "/lib", "/lib64", ".."'

local CONFIG = "[core]\n\tbare = false\n"

---@class Fault
---@field process integer
---@field call string
---@field nth integer
---@field effect? integer|string an errno, or the name of the process to kill
---@field in_set_up? boolean
---@field names? table<string, string> those of the processes at that moment, by their numbers

local Ordeal = {}
Ordeal.__index = Ordeal

local INFALLIBLE =
  [[close exit_group futex getegid geteuid getgid getpid getppid getuid clock_gettime
  munmap rt_sigaction rt_sigprocmask rt_sigreturn umask wait4 waitid]]

-- The sanitizer makes these for itself, and gives up if one fails.
local MEMORY = "brk madvise mmap mprotect sigaltstack"

ordeal.SPARED = tables.set(INFALLIBLE .. " " .. (ordeal.SANITIZED and MEMORY or ""))
ordeal.ERRNO = math.tointeger(os.getenv("LUAEXEC_ERRNO") or 12) -- ENOMEM

---Builds one of the C files beside this one, and returns the path.
function ordeal.compile(place, name, flags)
  local source, program =
    ("%s/tests/support/%s.c"):format(scene.source, name), place.root .. "/" .. name
  place:needs("cc")
  place:sh(("cc -O1 -D_GNU_SOURCE -o %s %s %s"):format(program, lx.quote(source), flags))
  return program
end

---@param place table the scene
---@param engine "auto"|"landlock"
---@param strict boolean? takes the other ways to start: with a root of its own, and in a cgroup
---@param more? { settings: string, command: fun(probe: string): string } on top of the usual ones
function ordeal.new(place, engine, strict, more)
  local self = setmetatable({ place = place, problems = {} }, Ordeal)
  self.saboteur = ordeal.compile(place, "saboteur", "-lseccomp")
  self.policy =
    place:policy(POLICY:format(engine, strict and NARROW or '"/"', strict and 32 or false))
  self.policy = more and place:policy(("{ extends = %q, %s }"):format(self.policy, more.settings))
    or self.policy
  self.command = more and more.command(PROBE) or PROBE .. "sleep 99 &"
  self.argv = { scene.program, "--json", self.policy, "-c", self.command }
  self.env = {
    PORT = probe.listen(place, "AF_INET", '("127.0.0.1", 0)'),
    BYSTANDER = cgroupfs.read("/proc/self/stat"):match("%d+"),
    DEMO_TOKEN = "not for the command",
    LIMITED = strict and "yes" or nil,
  }
  place:sh("git init -q --template=; mkdir -p .git/hooks; echo key >~/.netrc")
  local calm = self:run()
  lu.assertEquals(calm.result.exit_code, 0, calm.stdout .. calm.stderr)
  self.usual, self.log = tables.set(table.concat(calm.result.sandbox.degraded, " ")), self:run().log
  self:judge("no fault", calm)
  return self
end

---Every call of a run without a fault, but for those named.
---@param spared table<string, true>
---@return Fault[]
function Ordeal:calls(spared)
  local calls, counts, names, in_set_up = {}, {}, {}, true
  for line in self.log:gmatch("[^\n]+") do
    local process, call = line:match("^(%d+) (.*)$")
    local changed, name = line:match("^%a+ (%d+) ?(.*)$")
    counts[line], in_set_up = (counts[line] or 0) + 1, in_set_up and line ~= "exec"
    names = changed and tables.overlay(names, { [changed] = name }) or names
    if call and not spared[call] then
      calls[#calls + 1] =
        { process = process, call = call, nth = counts[line], in_set_up = in_set_up, names = names }
    end
  end
  return calls
end

---`wrapper` stands before the saboteur, and `shell` runs in the process that becomes luaexec.
---@param how? { fault: Fault?, wrapper: string[]?, shell: string?, argv: string[]?, env: table? }
function Ordeal:run(how)
  how = how or {}
  local place, fault = self.place, how.fault or { process = 0, call = "none", nth = 0, effect = 0 }
  local script = ('exec 9</dev/null; %s\nexec "$@"'):format(how.shell or "")
  local argv = tables.append(tables.append({}, how.wrapper), { self.saboteur, "../log" })
  for _, field in ipairs({ "process", "call", "nth", "effect" }) do
    argv[#argv + 1] = tostring(fault[field])
  end
  tables.append(tables.append(argv, { "sh", "-c", script, "sh" }), how.argv or self.argv)
  place:write(".git/config", CONFIG)
  place:write("found", "")
  local outcome = place:spawn(argv, { env = tables.overlay(self.env, how.env) }).wait()
  table.remove(place.cleanups)() -- thousands of runs would hold thousands of descriptors
  local decoded, result = pcall(lx.json.decode, outcome.stdout)
  outcome.result, outcome.log = decoded and result or {}, place:read(place.root .. "/log")
  self.pid = outcome.log:match("^pid (%d+)") or "none"
  outcome.found = tables.set(place:read("found") or "")
  return outcome
end

---What the last run has left in the state folder, in /tmp and among the cgroups.
---@return string[] files
---@return string[] cgroups
function Ordeal:leftovers()
  local function matching(list, folder, pattern)
    for name in pairs(core.files.list(folder) or {}) do
      list[#list + 1] = name:find(pattern) and folder .. "/" .. name or nil
    end
    return list
  end
  local pid, cgroups = self.pid, {}
  for _, own in pairs(cgroupfs.places_of("self")) do
    matching(cgroups, own.path, "^luaexec%-" .. pid .. "%-")
  end
  local files = matching({}, self.place:path("~/.local/state/luaexec"), "^once%-")
  for _, link in ipairs(matching({}, "/tmp", "^luaexec%-%x+$")) do
    files[#files + 1] = (core.files.read_link(link) or ""):find(self.place.root, 1, true) and link
      or nil
  end
  return files, cgroups
end

---@param label string
---@param wrong any
---@param problem string
function Ordeal:note(label, wrong, problem)
  self.problems[#self.problems + 1] = wrong and label .. ": " .. problem or nil
end

---A killed luaexec cannot put back or tidy up, and the keeper learns of a cgroup only with the
---launch. A later luaexec sweeps both, as the suites for the state folder and for limits show.
function Ordeal:judge_remains(label, killed, outcome)
  local files, cgroups = self:leftovers()
  for _, path in ipairs(files) do
    self:note(label, not killed and not outcome.fails_late, "left " .. path)
    require("luaexec.base.disk").remove_tree(path)
  end
  for _, path in ipairs(cgroups) do
    self:note(label, outcome.found.ran and not outcome.fails_late, "left " .. path)
    core.files.remove(path)
  end
  local config = self.place:read(".git/config") or CONFIG
  self:note(label, not killed and config ~= CONFIG, "the protected file stayed changed")
  local mounts = cgroupfs.read("/proc/self/mountinfo")
  self:note(label, mounts:find(self.place.root, 1, true), "left a mount")
end

---Without a result to say otherwise, the command has to be as confined as it usually is.
---@param label string
---@param killed boolean?
function Ordeal:judge(label, outcome, killed)
  local result, said = outcome.result, outcome.stdout .. outcome.stderr
  local listed = result.sandbox and tables.set(table.concat(result.sandbox.degraded, " "))
  for word in pairs(outcome.found) do
    local excused = word == "ran"
      or (listed or self.usual)[word]
      or word == "protect" and self.usual[word]
    self:note(label, not excused, ("no restriction on %s: %s"):format(word, said))
  end
  self:note(label, outcome.signal, "hung, or left a process")
  self:note(label, outcome.log:find("crash") or said:find("Sanitizer"), "crashed: " .. said)
  self:note(label, result.exit_code == 0 and result.stdout:sub(1, 4) ~= "ran\n", "lost the output")
  self:note(label, not killed and not outcome.found.ran and said == "", "failed without a word")
  -- With no memory to tidy up in, or no word from the keeper, luaexec can only own up.
  local helpless = not result.ok
    and (said:find("not enough memory") or said:find("cannot hear from the process"))
  self:judge_remains(label .. ": " .. said, killed or helpless, outcome)
end

---@param fault Fault
function Ordeal:try(fault, effect)
  local outcome = self:run({ fault = tables.overlay(fault, { effect = effect }) })
  local label = ("%s at %s #%d of process %d"):format(effect, fault.call, fault.nth, fault.process)
  outcome.label = label
  outcome.fails_late = math.type(effect) and not fault.in_set_up -- perhaps in the tidying up
  self:judge(label, outcome, effect == "luaexec" or effect == "luaexec-job")
  return outcome
end

function Ordeal:conclude()
  lu.assertEquals(#self.problems, 0, table.concat(self.problems, "\n"))
end

return ordeal
