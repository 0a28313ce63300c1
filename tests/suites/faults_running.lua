-- While a command runs, each process that works for it is killed, and each of their calls fails.
-- The command has to end, no guard may give way, and what it has changed can still be undone.
local login_server = require "support.login_server"
local lu = require "luaunit"
local lx = require "luaexec"
local new_random = require "fuzz.random"
local ordeal = require "support.ordeal"
local scene = require "support.scene"

local suite = scene.suite()

local KILLS = scene.scale(1, 40) -- of each process
local FAILURES = scene.scale(3, math.huge)

local WORK = "the user's work\n"

-- It changes the user's files, and leaves a job that tries the guards again.
local JOB = {
  settings = 'history = true, background = 0.3, sandbox = { write = { ".", "../notes" } }',
  command = function(probe)
    local changes = [[
      echo more >>work/appended; echo other >work/replaced; rm work/removed; mv work/moved work/new
      git config core.pager evil && echo protect
    ]]
    return ("%s\n%s\n{ sleep 0.15; %s\nsleep 99; } &"):format(probe, changes, probe)
  end,
}

-- It borrows a token and a key, and tries the proxy on a port that is not allowed.
local ONLINE = {
  settings = [[credentials = { { env = "TOKEN", hosts = { "localhost" } } },
    capture = { redact = false },
    sandbox = { keys = { sign = true }, network = { allow = { "localhost:%d", "127.0.0.1:%d" } } }]],
  command = function(probe)
    return probe
      .. [=[
      getent hosts name.test >/dev/null
      curl -fsSm 9 -H "Authorization: Bearer $TOKEN" "$URL" >>heard 2>&1 && echo fetched >done
      curl -sm 9 --noproxy '' -p -o /dev/null -w '%{http_connect}' 127.0.0.1:$PORT | grep -q 200 && echo network
      git commit -qS --allow-empty -m signed && echo signed >>done
      echo "$TOKEN" >>heard
      sleep 99 &]=]
  end,
}

function suite:with_job(engine)
  self:sh("mkdir ../notes; ln -s ../notes/found found") -- or an undo would take that back too
  local trial = ordeal.new(self, engine, false, JOB)
  local function prepare()
    self:sh("rm -rf work ~/.local/state/luaexec/*/history; mkdir work")
    for _, name in ipairs({ "appended", "replaced", "removed", "moved" }) do
      self:write("work/" .. name, WORK)
    end
  end
  prepare()
  trial.log = trial:run().log
  return trial,
    function(fault, effect)
      prepare()
      local outcome = trial:try(fault, effect)
      trial:note(outcome.label, self:loses_work())
      return outcome
    end
end

function suite:has_its_work()
  return self:sh("cat work/{appended,replaced,removed,moved} 2>&1 || :") == WORK:rep(4)
end

-- A history that could not be kept has to say so.
function suite:loses_work()
  if self:has_its_work() then
    return false
  end
  local listed = self:luaexec({ "log", "--json" })
  local entries = listed.exit_code == 0 and lx.json.decode(listed.stdout) or {}
  local has_owned_up = false
  for _, entry in ipairs(entries) do
    has_owned_up = has_owned_up or entry.unrecorded or entry.lost > 0
  end
  local undo = self:luaexec({ "undo", "--since", entries[1] and entries[#entries].id or "none" })
  return not self:has_its_work() and not has_owned_up,
    "lost work: " .. listed.stdout:gsub('"command":".-","c', '"c') .. undo.stderr
end

function suite:online(engine)
  self:needs("curl")
  self:needs("ssh-keygen")
  self:needs_loopback()
  local server = login_server.start(self)
  self:write(self.outside .. "/page", "hello")
  self.env.TOKEN, self.env.URL = login_server.SECRET, server:url("/page", "localhost")
  self:sh([[mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/sign
    git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/sign.pub']])
  local more =
    { settings = ONLINE.settings:format(server.port, server.port), command = ONLINE.command }
  local trial = ordeal.new(self, engine, false, more)
  lu.assertEquals(self:read("done"), "fetched\nsigned\n", self:read("heard"))
  return trial,
    function(fault, effect)
      self:sh("rm -f heard .git/*.lock .git/refs/heads/*.lock")
      local outcome = trial:try(fault, effect)
      local said = (self:read("heard") or "") .. outcome.stdout .. outcome.stderr
      trial:note(outcome.label, said:find(login_server.SECRET, 1, true), "gave the token away")
      return outcome
    end
end

local function kill_each(victims, trial, try)
  local random, calls = new_random(scene.SEED), trial:calls({})
  for victim in victims:gmatch("%S+") do
    local moments, killed = {}, 0
    for _, fault in ipairs(calls) do
      for _, name in pairs(fault.names) do
        moments[#moments + 1] = name == victim and fault or nil
      end
    end
    lu.assertNotNil(moments[1], "there was no " .. victim)
    for _ = 1, 10 * KILLS do -- the same moment does not come in every run
      killed = killed + (try(random:pick(moments), victim).log:find("\nkilled\n") and 1 or 0)
      if killed == KILLS then
        break
      end
    end
    lu.assertTrue(killed > 0, victim .. " was never killed")
  end
end

local function fail_calls(trial, try)
  local calls, failed = {}, 0
  for _, fault in ipairs(trial:calls(ordeal.SPARED)) do
    calls[#calls + 1] = not fault.in_set_up and fault or nil
  end
  local random = new_random(scene.SEED)
  while calls[1] and failed < FAILURES do
    local fault = table.remove(calls, random:number(#calls))
    failed = failed + (try(fault, ordeal.ERRNO).log:find("\nfault\n") and 1 or 0)
  end
  lu.assertTrue(failed > 0, "no call has failed")
end

-- The rest of an answer that the supervisor had missed once passed for the next, and let a protected
-- file change. A first line of the log that was not written hid its request.
function suite:test_a_missed_answer_or_line_loses_nothing()
  local trial, try = self:with_job("auto")
  for name, call in pairs({ supervisor = "recvmsg", luaexec = "write" }) do
    local left = scene.scale(1, 20)
    for _, fault in ipairs(trial:calls({})) do
      local fits = fault.call == call and fault.names[fault.process] == name
      if fits and not fault.in_set_up and left > 0 then
        left = left - (try(fault, ordeal.ERRNO).log:find("\nfault\n") and 1 or 0)
      end
    end
    lu.assertTrue(left < scene.scale(1, 20), "no " .. call .. " has failed")
  end
  trial:conclude()
end

local function torment(victims, trial, try)
  kill_each(victims, trial, try)
  fail_calls(trial, try)
  trial:conclude()
end

local AROUND_A_JOB = "luaexec world keeper supervisor luaexec-job"
local ONLINE_HELPERS = "luaexec-relay ssh-keygen"

function suite:test_a_job_with_a_history_under_namespaces()
  self:needs_namespaces()
  torment(AROUND_A_JOB, self:with_job("auto"))
end

function suite:test_a_job_with_a_history_under_landlock()
  torment(AROUND_A_JOB, self:with_job("landlock"))
end

function suite:test_a_token_and_a_key_under_namespaces()
  self:needs_namespaces()
  torment(ONLINE_HELPERS, self:online("auto"))
end

function suite:test_a_token_and_a_key_under_landlock()
  torment(ONLINE_HELPERS, self:online("landlock"))
end

return suite
