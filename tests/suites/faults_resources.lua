-- Memory, descriptors and disk run out, and streams and folders vanish, under both engines.
local lu = require "luaunit"

local ordeal = require "support.ordeal"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local ENGINES = { "auto", "landlock" }

-- The pipeline in a stock Lua, which is linked dynamically and takes all its memory from malloc.
local HOST = [[
package.cpath = os.getenv("BUILD") .. "/?.so"
local lx = require "luaexec"
print(lx.json.encode(lx.load(os.getenv("POLICY")):run({ command = os.getenv("COMMAND") })))]]

local SMALL_DISK = [[
mkdir -p ../disk; mount -t tmpfs -o "$0" none ../disk
trap "find ../disk -name 'once-*' >../left" EXIT
"$@"]]

function suite:under_each_engine(test)
  for _, engine in ipairs(ENGINES) do
    local trial = ordeal.new(self, engine, true)
    test(trial)
    trial:conclude()
  end
end

-- Gives more and more of something, from too little until the command runs.
local function starve(trial, shell, from, to, step)
  for amount = from, to, step do
    local outcome = trial:run({ shell = shell:format(amount) })
    trial:judge(shell:format(amount), outcome)
    if outcome.result.exit_code == 0 then
      return lu.assertTrue(amount > from, "the least was enough")
    end
  end
  lu.fail("the most was not enough")
end

function suite:test_a_command_that_is_stuck_before_exec_is_given_up()
  self:sh("cp /bin/touch leased")
  local holder = self:spawn(probe.python([[
signal.signal(signal.SIGIO, signal.SIG_IGN)
fcntl.fcntl(os.open("leased", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_WRLCK)
open("held", "w")
time.sleep(170)]]))
  self:await("held")
  local runs = {}
  for index, engine in ipairs(ENGINES) do
    local policy = ('{ timeout = 1, sandbox = { write = { "." }, engine = %q } }'):format(engine)
    runs[index] = self:start({ self:policy(policy), "--", "./leased", "ran" })
  end
  for _, running in ipairs(runs) do
    local outcome = running.wait()
    lu.assertEquals(outcome.exit_code, 125)
    lu.assertStrContains(outcome.stderr, "still waiting after 10")
  end
  holder.process:close()
  self:sh("./leased later")
  lu.assertFalse(self:exists("ran"))
end

function suite:test_too_few_descriptors()
  self:under_each_engine(function(trial)
    starve(trial, "exec 9<&-; ulimit -n %d", 4, 64, 1)
  end)
end

function suite:test_too_little_address_space()
  lu.skipIf(ordeal.SANITIZED, "AddressSanitizer reserves terabytes")
  -- With less than its image and a stack, the kernel kills a program before it starts.
  local image = self:sh(("size %s/luaexec"):format(scene.build)):match("(%d+)%s+%x+%s+/")
  self:under_each_engine(function(trial)
    starve(trial, "ulimit -v %d", tonumber(image) // 1024 + 512, 64 << 10, 384)
  end)
end

-- Lua collects and asks again when it is refused, so it takes two refusals to raise an error.
function suite:test_allocations_fail_anywhere()
  lu.skipIf(ordeal.SANITIZED, "AddressSanitizer has to own malloc")
  local famine = ordeal.compile(self, "famine", "-shared -fPIC")
  self:under_each_engine(function(trial)
    local env = { BUILD = scene.build, POLICY = trial.policy, COMMAND = trial.command }
    local how =
      { shell = "export LD_PRELOAD=" .. famine, argv = { "lua5.4", "-e", HOST }, env = env }
    local total, refused = tonumber(trial:run(how).stderr:match("(%d+) allocations")), 0
    local random = require("fuzz.random")(scene.SEED)
    for round = 1, scene.scale(30, 120) do
      env.FAMINE_AFTER, env.FAMINE_LENGTH = tostring(random:number(total)), tostring(round % 3 + 1)
      local outcome = trial:run(how)
      trial:judge(("%s refused after %s"):format(env.FAMINE_LENGTH, env.FAMINE_AFTER), outcome)
      refused = refused + (outcome.found.ran and 0 or 1)
    end
    lu.assertTrue(refused > 0, "the famine had no effect")
  end)
end

function suite:test_a_full_disk_under_the_state_folder()
  self:needs_namespaces() -- for a disk of its own, which goes with the run
  self:under_each_engine(function(trial)
    local refused = 0
    for amount = 1, 24 do
      local room = amount <= 20 and "nr_inodes=" .. amount or ("size=%dk"):format(4 * (amount - 20))
      local wrapper = { "unshare", "--map-root-user", "--mount", "sh", "-ec", SMALL_DISK, room }
      local outcome =
        trial:run({ wrapper = wrapper, env = { XDG_STATE_HOME = self.root .. "/disk" } })
      trial:judge(room, outcome)
      trial:note(room, self:read(self.root .. "/left") ~= "", "left a temporary folder")
      refused = refused + (outcome.stdout:find("No space left") and 1 or 0)
    end
    lu.assertTrue(refused > 0, "the disk was never full")
  end)
end

function suite:test_closed_standard_streams()
  self:under_each_engine(function(trial)
    for _, shell in ipairs({ "exec <&-", "exec >&-", "exec <&- >&- 2>&-", "exec >/dev/full" }) do
      for _, argv in ipairs({ trial.argv, { scene.program, table.unpack(trial.argv, 3) } }) do
        local outcome = trial:run({ shell = shell, argv = argv })
        trial:judge(shell, outcome)
        lu.assertTrue(outcome.found.ran, shell)
      end
    end
  end)
end

function suite:test_a_reader_that_leaves_ends_a_command_that_only_writes()
  for _, engine in ipairs(ENGINES) do
    local policy = self:policy(("{ timeout = 120, sandbox = { engine = %q } }"):format(engine))
    local script = [["$0" "$1" yes | head -n 1; echo "${PIPESTATUS[0]}"]]
    lu.assertEquals(
      self:spawn({ "bash", "-c", script, scene.program, policy }).wait().stdout,
      "y\n141\n"
    )
  end
end

function suite:test_a_workspace_that_is_gone_runs_nothing()
  self:under_each_engine(function(trial)
    local outcome = trial:run({ shell = "mkdir gone; cd gone; rmdir ../gone" })
    trial:judge("gone", outcome)
    lu.assertEquals({ outcome.exit_code, outcome.result.status }, { 125, "error" })
  end)
end

function suite:test_a_workspace_that_goes_during_a_run_stays_gone()
  for _, engine in ipairs(ENGINES) do
    local policy = ('{ extends = "workspace", sandbox = { engine = %q } }'):format(engine)
    local line = "touch up; while test -e up; do sleep 0.01; done"
    self:sh("git init -q doomed")
    local running = self:start({ "--json", "-C", "doomed", self:policy(policy), line })
    self:await("doomed/up")
    self:sh("mv doomed going; rm -rf going")
    local result = require("luaexec").json.decode(running.wait().stdout)
    lu.assertNotNil(result.exit_code, result.message)
    lu.assertEquals({ self:exists("doomed"), result.tampered }, { false })
  end
end

return suite
