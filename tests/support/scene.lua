-- A fresh home, workspace and outside folder for each test, and ways to run luaexec in them.
local lu = require "luaunit"
local lx = require "luaexec"

local capture = require "luaexec.process.capture"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local processes = require "luaexec.process"
local tables = require "luaexec.base.tables"

local scene = {}

local function absolute(path)
  return assert(lx.stat(path)).path
end

scene.source = absolute(arg[0]:match("^(.*)/tests/main%.lua$") or ".")
scene.build = absolute(os.getenv("LUAEXEC_BUILD") or scene.source .. "/build")
scene.program = scene.build .. "/luaexec"

-- The engine that `auto` has to choose in this test bed.
scene.engine = os.getenv("LUAEXEC_ENGINE") or "namespaces"

scene.sanitized = (os.getenv("LD_PRELOAD") or ""):find("asan") ~= nil

-- How the two engines refuse.
scene.UNWRITABLE = "Read-only file system|Permission denied"
scene.UNREADABLE = "Permission denied|No such file or directory"
scene.PROTECTED = "Read-only file system|Device or resource busy|protected paths changed"
scene.OFFLINE = "Connection refused|Permission denied"

scene.OPEN_HOME = '{ sandbox = { home = "all" } }'

scene.SEED = math.tointeger(tonumber(os.getenv("LUAEXEC_SEED") or 1))

-- A test with many like cases tries a seeded share of them, and all under tests/full.
function scene.scale(usual, thorough)
  return os.getenv("LUAEXEC_THOROUGH") and thorough or usual
end

local Scene = {}
Scene.__index = Scene

-- Not under /tmp, which a sandbox replaces.
function Scene:setUp()
  self.root =
    disk.make_folders(("%s/luaexec-test-%08x"):format(absolute("/var/tmp"), math.random(0) >> 32))
  for _, name in ipairs({ "home", "workspace", "outside" }) do
    self[name] = disk.make_folders(self.root .. "/" .. name)
  end
  self.cleanups, self.policies, self.launcher, self.orphans = {}, 0, nil, nil
  self.env = {
    PATH = os.getenv("PATH"),
    HOME = self.home,
    LC_ALL = "C.UTF-8",
    ASAN_OPTIONS = os.getenv("ASAN_OPTIONS"),
    UBSAN_OPTIONS = os.getenv("UBSAN_OPTIONS"),
    GIT_CONFIG_NOSYSTEM = "1",
  }
  self:write(
    "~/.gitconfig",
    "[user]\nname = Test\nemail = test@example.com\n[protocol]\nallow = always\n"
  )
end

function Scene:tearDown()
  while #self.cleanups > 0 do
    table.remove(self.cleanups)()
  end
  assert(disk.remove_tree(self.root))
end

function Scene:defer(cleanup)
  table.insert(self.cleanups, cleanup)
end

-- Paths are relative to the workspace, or start with / or ~.
function Scene:path(path)
  return path:find("^/") and path
    or path:find("^~") and self.home .. path:sub(2)
    or self.workspace .. "/" .. path
end

function Scene:write(path, contents)
  path = self:path(path)
  disk.make_folders(path:match("^(.*)/"))
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(contents))
  return path
end

function Scene:read(path)
  local file <close> = io.open(self:path(path), "rb")
  return file and file:read("a")
end

function Scene:exists(path)
  return lx.stat(self:path(path)) ~= nil
end

local function new_capture()
  return capture.new({ limit = 64 << 20, keep = "both" })
end

-- What a program leaves running then stays until the test ends, as it would under a shell.
function Scene:spare_orphans()
  local heir = { new_capture = new_capture }
  function heir.emit(event)
    local _ = event.type == "started" and self:defer(function()
      event.process:close()
    end)
  end
  self.orphans = {
    limits = {},
    grace = 1,
    background = 180,
    find_heir = function()
      return heir
    end,
  }
end

-- Starts any program, unconfined. `options` may have env, cwd, stdin and tty.
function Scene:spawn(argv, options)
  options = options or {}
  local make = self.orphans and new_capture or lx.capture
  local stdout, stderr = make({ limit = "64M" }), make({ limit = "64M" })
  local spec = {
    argv = argv,
    cwd = options.cwd or self.workspace,
    env = tables.overlay(self.env, options.env),
    stdin = options.stdin,
    tty = options.tty,
    stdout = stdout,
    stderr = not options.tty and stderr or nil,
    timeout = 180,
  }
  local process =
    assert((self.orphans and processes or lx).spawn(tables.overlay(spec, self.orphans)))
  self:defer(function()
    process:close()
  end)
  local running = { process = process, stdout = stdout, stderr = stderr }
  function running.wait()
    local outcome = process:wait()
    lu.assertNil(outcome.timed_out, "the test's own process hung")
    outcome.stdout, outcome.stderr = stdout:text(), stderr:text()
    return outcome
  end
  return running
end

-- Runs a script on a terminal of its own, with a way to type at it. Its $0 is luaexec.
function Scene:on_terminal(script)
  local stdout = new_capture()
  local spec =
    { argv = { "bash", "-c", script, scene.program }, cwd = self.workspace, env = self.env }
  spec.stdout, spec.stderr, spec.tty = stdout, stdout, { rows = 24, columns = 80 }
  spec.limits, spec.timeout, spec.grace = {}, 60, 1
  local process = assert(processes.spawn(tables.overlay(spec, self.orphans)))
  self:defer(function()
    process:close()
  end)
  local running = {}
  function running.wait()
    process:wait()
    return { stdout = stdout:text() }
  end
  function running.has(text)
    return stdout:text():find(text, 1, true)
  end
  function running.expect(text)
    scene.eventually(text, function()
      return running.has(text)
    end)
  end
  function running.type(keys)
    loop.write(process.streams.terminal, keys)
  end
  return running
end

-- Answers `luaexec approve ID` as its user would, and returns all that was shown.
function Scene:approve(id, answer)
  local session = self:on_terminal('"$0" approve ' .. id)
  session.expect("[y/N]")
  session.type((answer or "y") .. "\n")
  return session.wait().stdout
end

-- Runs a script unconfined, and returns its output. It has to succeed.
function Scene:sh(script, options)
  local outcome = self:spawn({ "bash", "-ec", script }, options).wait()
  lu.assertEquals(outcome.exit_code, 0, script .. "\n" .. outcome.stderr)
  return outcome.stdout
end

-- Writes a policy outside the workspace. A shipped policy's name or a path stays as it is.
function Scene:policy(text)
  if not text:find("[{%s]") then
    return text
  end
  self.policies = self.policies + 1
  return self:write(
    ("%s/policy%d.lua"):format(self.root, self.policies),
    (text:gsub("^%s*{", "return {"))
  )
end

function Scene:start(words, options)
  return self:spawn(self:launched(tables.append({ scene.program }, words)), options)
end

function Scene:launched(argv)
  return tables.append(tables.copy(self.launcher or {}), argv)
end

-- For the rest of the test, luaexec runs below one of filtered.py's filters.
function Scene:below_filter(kind)
  self:needs("/usr/bin/python3")
  self.launcher = { "/usr/bin/python3", "-S", scene.source .. "/tests/support/filtered.py", kind }
end

function Scene:without_supervisor()
  self:below_filter("listener")
end

-- Returns exit_code or signal, stdout and stderr.
function Scene:luaexec(words, options)
  return self:start(words, options).wait()
end

-- What luaexec prints as JSON, with the process's own `exit_status`, and then its stderr.
function Scene:json_of(words, policy, command, options)
  tables.append(tables.append(words, options and options.flags), { self:policy(policy) })
  tables.append(
    words,
    type(command) == "table" and tables.append({ "--" }, command) or { "-c", command }
  )
  local outcome = self:luaexec(words, options)
  local decoded, printed = pcall(lx.json.decode, outcome.stdout)
  lu.assertTrue(decoded, outcome.stdout .. outcome.stderr)
  printed.exit_status = outcome.exit_code
  return printed, outcome.stderr
end

-- A request's result. `command` is a line or an argv, and `options` may also have `flags`.
function Scene:run(policy, command, options)
  return (self:json_of({ "--json" }, policy, command, options))
end

-- As run(), for what `luaexec check` says of the request.
function Scene:check(policy, command, options)
  local check, stderr = self:json_of({ "check", "--json" }, policy, command, options)
  lu.assertEquals({ check.exit_status, stderr }, { check.decision == "allow" and 0 or 126, "" })
  check.exit_status = nil
  return check
end

-- As run(), for a command that has to succeed. Returns its stdout, then the result.
function Scene:succeeds(policy, command, options)
  local result = self:run(policy, command, options)
  lu.assertEquals(result.status, "ok", lx.json.encode(result))
  return result.stdout, result
end

-- As run(), for a command that has to start and fail. `how` is its exit code, or words that its
-- message or its output has, with `|` between alternatives.
function Scene:fails(how, policy, command, options)
  local result = self:run(policy, command, options)
  local said, fits = ("%s\n%s%s"):format(result.message, result.stderr, result.stdout), false
  for words in (type(how) == "string" and how or ""):gmatch("[^|]+") do
    fits = fits or said:find(words, 1, true) ~= nil
  end
  lu.assertEquals(result.status, "failed", lx.json.encode(result))
  lu.assertTrue(fits or result.exit_code == how, ("it did not fail with %s: %s"):format(how, said))
  return result
end

function Scene:needs(program)
  local found = self:spawn({ "sh", "-c", 'command -v "$0"', program }).wait().exit_code == 0
  lu.skipIf(not found, program .. " is not installed")
end

function Scene:needs_local_files()
  local known = tables.set("btrfs ext2/ext3 f2fs overlayfs tmpfs xfs")
  for name in self:sh("stat -f -c %T / /var ."):gmatch("[^\n]+") do
    lu.skipIf(not known[name], "changes are not watched on " .. name)
  end
end

function Scene:needs_namespaces()
  lu.skipIf(scene.engine ~= "namespaces", "this test bed has no user namespaces")
end

-- Without namespaces, the supervisor lends the host's.
function Scene:needs_loopback()
  local is_lent = require("luaexec.core").landlock_abi() >= 4
  lu.skipIf(scene.engine ~= "namespaces" and not is_lent, "this kernel's Landlock knows no TCP")
end

-- Waits for something that is bound to happen; the limit only keeps a failure from hanging.
function scene.eventually(what, holds)
  for _ = 1, 3000 do
    if holds() then
      return
    end
    loop.sleep(0.01)
  end
  lu.fail("never happened: " .. what)
end

-- For a command that has to get somewhere before its deadline, and then says "ready" on stderr.
-- `attempt` runs it with so many seconds. A slow machine gets more of them.
function scene.in_time(attempt)
  for _, seconds in ipairs({ 1, 5, 25 }) do
    local result = attempt(seconds)
    if result.stderr:find("ready") then
      return result
    end
  end
  lu.fail("the command was never ready")
end

-- As run(), for such a command.
function Scene:times_out(policy, command)
  local result = scene.in_time(function(seconds)
    return self:run(policy, command, { flags = { "--timeout", tostring(seconds) } })
  end)
  lu.assertEquals({ result.status, result.exit_status }, { "timeout", 124 })
  return result
end

-- A number of seconds for `sleep` that no other process has among its arguments.
function scene.marker()
  return ("99.%09d"):format(math.random(999999999))
end

-- How many live `sleep` processes have the marker.
function scene.sleepers(marker)
  local count = 0
  for name in pairs(require("luaexec.core").files.list("/proc")) do
    local file <close> = name:find("^%d+$") and io.open("/proc/" .. name .. "/cmdline") or nil
    count = count + (file and file:read("a") == "sleep\0" .. marker .. "\0" and 1 or 0)
  end
  return count
end

function scene.await_sleepers(marker, count)
  scene.eventually(count .. " sleeping", function()
    return scene.sleepers(marker) == count
  end)
end

function Scene:await(path)
  scene.eventually(path, function()
    return self:exists(path)
  end)
end

-- Starts a command that runs `first`, and then waits for the file NAME.go before it runs `last`.
function Scene:begin(policy, name, first, last)
  self:spare_orphans() -- its world has to outlast it, if another command has joined that
  local line = "%s; touch %s.up; until test -e %s.go; do sleep 0.01; done; %s"
  local running = self:start({ self:policy(policy), line:format(first, name, name, last) })
  self:await(name .. ".up")
  return running
end

-- A new folder in /tmp or `parent`, until the test ends.
function Scene:temporary_folder(parent)
  local folder = self:sh("mktemp -d -p " .. (parent or "/tmp")):sub(1, -2)
  self:defer(function()
    disk.remove_tree(folder)
  end)
  return folder
end

-- A table for tests, whose `self` is the scene.
function scene.suite()
  return setmetatable({}, Scene)
end

return scene
