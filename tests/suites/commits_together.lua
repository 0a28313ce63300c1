-- Servers and a plain writer on the same files, under random kills, in every test bed.
local loop = require "luaexec.base.loop"
local lu = require "luaunit"
local new_random = require "fuzz.random"
local scene = require "support.scene"
local serve = require "support.server"
local stepper = require "support.stepper"

local suite = scene.suite()

local SERVERS, WRITES = 3, scene.scale(12, 40)

-- Each write adds its token to all of them. The plain writer adds to the first alone.
local FILES = { "shared", "one/quiet", "two/quiet" }

local PLAIN_WRITER = [[n=0; while ((n < 2000)) && ! test -e ../outside/stop; do
  test -f shared || echo missing; echo plain-$((++n)) >>shared && echo plain-$n; sleep 0.02; done]]

-- The shell stays a moment, so that a worker outlives the server that is killed alone.
local WRAPPER = [["$@" <&0 & echo $! >"$0"; exec >&- <&- 2>&-; wait; sleep 1]]

local function send(server, token, as_transaction)
  if as_transaction then
    local line = ("echo %s | tee -a %s"):format(token, table.concat(FILES, " "))
    return server:send("run", { command = line })
  end
  local section = "*** Update File: %s\n+" .. token .. "\n"
  local patch = "*** Begin Patch\n" .. section:rep(3):format(table.unpack(FILES)) .. "*** End Patch"
  return server:send("tool", { name = "apply_patch", arguments = { patch = patch } })
end

function suite:start_server(name)
  local pid_file = self.outside .. "/" .. name
  local server =
    serve(self, stepper.POLICY, { program = { "bash", "-c", WRAPPER, pid_file, scene.program } })
  server:call("check", { command = "true" })
  scene.eventually("the server's id", function()
    return (self:read(pid_file) or ""):find("\n")
  end)
  return server, self:read(pid_file)
end

-- Notes for each token whether its write was acknowledged, refused or never answered.
function suite:work(name, random, answers)
  local server, pid
  for index = 1, WRITES do
    local token = ("%s-%d"):format(name, index)
    if not server then
      server, pid = self:start_server(token)
    end
    local id = send(server, token, scene.engine == "namespaces" and random:pick({ true, false }))
    local kill = index == 1 and "all" or random:pick({ "none", "none", "none", "server", "all" })
    if kill ~= "none" then
      loop.sleep(index == 1 and 0 or random:pick({ 2, 5, 10, 15, 20, 30, 45 }) / 1000)
      if kill == "all" then
        server.process:close()
      else
        self:sh("kill -KILL " .. pid)
      end
    end
    local answered, result = pcall(server.result, server, id)
    answers[token] = not answered and "unknown" or result.ok and "ok" or "refused"
    server = kill == "none" and server or nil
  end
end

local function count_lines(text)
  local counts = {}
  for line in text:gmatch("[^\n]+") do
    counts[line] = (counts[line] or 0) + 1
  end
  return counts
end

function suite:test_every_acknowledged_write_is_accounted_for()
  self:sh("mkdir one two; touch " .. table.concat(FILES, " "))
  local plain, answers, tasks = self:spawn({ "bash", "-c", PLAIN_WRITER }), {}, {}
  for index = 1, SERVERS do
    tasks[index] =
      loop.spawn(self.work, self, "s" .. index, new_random(10 * scene.SEED + index), answers)
  end
  for _, task in ipairs(tasks) do
    task:join()
  end
  self:write(self.outside .. "/stop", "")
  local saves = count_lines(plain.wait().stdout)
  local last = self:start_server("last") -- on a busy machine, every other write may have conflicted
  answers.last = last:result(send(last, "last")).ok and "ok" or "refused"
  lu.assertEquals(answers.last, "ok")

  lu.assertEquals(self:sh("find . -type f | sort | xargs"), "./one/quiet ./shared ./two/quiet\n")
  lu.assertEquals(self:read(FILES[2]), self:read(FILES[3]))
  local shared, quiet, seen = count_lines(self:read(FILES[1])), count_lines(self:read(FILES[2])), {}
  for token, answer in pairs(answers) do
    seen[answer] = true
    if answer ~= "unknown" then
      local expected = answer == "ok" and 1 or nil
      lu.assertEquals({ shared[token], quiet[token] }, { expected, expected }, token)
    end
  end
  lu.assertTrue(seen.unknown)
  local kept =
    count_lines(self:sh("find ~/.local/state -path '*/displaced/*' -type f -exec cat {} +"))
  lu.assertNil(saves.missing)
  for token in pairs(saves) do
    lu.assertTrue((shared[token] or kept[token]) ~= nil, token)
  end
end

return suite
