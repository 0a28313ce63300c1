-- What rules, containers, transactions and the proxy cost.
local lx = require "luaexec"
local scene = require "support.scene"

local core = require "luaexec.core"

local measures = {}

local PROGRAM = scene.program

local function median(list)
  table.sort(list)
  return list[(#list + 1) // 2]
end

local function time_verdicts(lines, with_clean_heap)
  local verdicts, times = require "support.shell_verdicts", {}
  local policy = verdicts.policy({ { deny = "git stash" } })
  for index, line in ipairs(lines) do
    collectgarbage(with_clean_heap and "collect" or "count")
    local start = core.now()
    verdicts.judge(policy, line)
    times[index] = core.now() - start
  end
  return median(times)
end

local function repeated(line, count)
  local lines = {}
  for index = 1, 51 do
    lines[index] = line:rep(count)
  end
  return lines
end

function measures.rules(self)
  local corpus <close>, lines = io.open(scene.source .. "/corpus.jsonl"), {}
  for record in corpus and corpus:lines() or next, {} do
    lines[#lines + 1] = lx.json.decode(record).command
  end
  if lines[1] then
    self.ratio(
      "deciding the median corpus line, to spawning /bin/true",
      time_verdicts(lines),
      self:race(200, { "/bin/true" })
    )
  else
    self.figure("deciding the median corpus line", "skipped: LUAEXEC_CORPUS is not set")
  end
  local line = 'cd "$dir" && grep -r x $(ls | head) >out; '
  self.ratio(
    "deciding a line ten times as long",
    time_verdicts(repeated(line, 100), true),
    time_verdicts(repeated(line, 10), true)
  )
end

function measures.container(self)
  local podman = require "support.podman"
  if podman.obstacle() then
    return self.figure("`container` on podman", "skipped: " .. podman.obstacle())
  end
  local engine = podman.set_up(self.root .. "/p")
  self:defer(function()
    engine:tear_down()
  end)
  self.env.PATH = engine.env.PATH
  local on_podman = self:policy(('{ extends = "container", sandbox = %s }'):format(engine.sandbox))
  self.ratio(
    "`container` on podman, to its own sandbox",
    self:race(15, { PROGRAM, on_podman, "pass" }, { PROGRAM, "container", "pass" })
  )
end

function measures.transaction(self)
  local policy, commands =
    self:policy('{ extends = "workspace", sandbox = { transaction = true } }'), {}
  for index, folders in ipairs({ 1000, 1 }) do
    self:sh(
      ("mkdir ../w%d; cd ../w%d; for d in {1..%d}; do mkdir $d; touch $d/{1..100}; done; sync"):format(
        index,
        index,
        folders
      )
    )
    commands[index] = { PROGRAM, "-C", "../w" .. index, policy, "echo $RANDOM >>1/1" }
  end
  self.ratio(
    "landing one file among 100,000, to one among 100",
    self:race(200, table.unpack(commands))
  )
end

function measures.commit(self)
  local policy = self:policy('{ extends = "workspace", sandbox = { transaction = true } }')
  local line = "for n in {1..3000}; do echo $RANDOM >>$n; done"
  self.ratio(
    "changing 3,000 files in a transaction, to directly with a sync",
    self:race(7, { PROGRAM, policy, line }, { PROGRAM, "workspace", line .. "; sync -f ." })
  )
end

function measures.neighbours(self)
  local policy = self:policy([[{
    extends = "agent",
    sandbox = { transaction = function(request) return request.meta.transaction end },
    before = function(request)
      local stop = os.clock() + 0.8
      while request.meta.busy and os.clock() < stop do end
    end,
  }]])
  local timed =
    self:spawn({ "python3", scene.source .. "/tests/bench/neighbours.py", PROGRAM, policy })
  local outcome = timed.wait()
  assert(outcome.exit_code == 0, outcome.stderr)
  for _, pair in ipairs(lx.json.decode(outcome.stdout)) do
    self.ratio(("the slowest `true` beside %s, to an idle one"):format(pair[1]), pair[2], pair[3])
  end
end

local function compare_downloads(self, what, command, policy)
  local speeds = { {}, {} }
  for round = 1, 7 do
    for index, each in ipairs({ policy, "{ sandbox = { network = true } }" }) do
      speeds[index][round] = tonumber((self:succeeds(each, command))) / 1e6
    end
  end
  self.ratio(what, median(speeds[1]), median(speeds[2]), "MB/s")
end

function measures.proxy(self)
  local web_server, listed =
    require "support.web_server", 'sandbox = { network = { allow = { "127.0.0.1" } } }'
  local plain <close> = web_server.start()
  compare_downloads(
    self,
    "download speed through the proxy, to direct",
    plain:download(1 << 30),
    "{ " .. listed .. " }"
  )
  local certificate, key = require("support.login_server").identity(self)
  local secure <close> = web_server.start({ certificate = certificate, key = key })
  local lent = '{ credentials = { { env = "DEMO_TOKEN", hosts = { "127.0.0.1" } } }, '
    .. listed
    .. " }"
  compare_downloads(self, "the same where TLS is opened", secure:download(1 << 29), lent)
end

return measures
