-- What the sandbox and capture cost.
local lx = require "luaexec"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local measures = {}

local PROGRAM = scene.program

-- Another user id has another world, so each of these commands is the first in its own.
local FIRST = [[{ extends = "agent",
  sandbox = { user = function() return tostring(math.random(1000, 1 << 30)) end } }]]

function measures.cold(self)
  local function start(policy)
    return { PROGRAM, self:policy(policy), "--", "/bin/true" }
  end
  local landlock = '{ extends = "agent", sandbox = { engine = "landlock" } }'
  local bare, later, first, without =
    self:race(150, self:bubblewrap("/bin/true"), start("agent"), start(FIRST), start(landlock))
  self.ratio("`agent -- /bin/true` while its world is up, to bubblewrap", later, bare)
  self.ratio("the same as the first command", first, bare)
  self.ratio("the same under landlock", without, bare)
  local argv = { "/usr/bin/python3", scene.source .. "/tests/bench/hook.py", PROGRAM }
  local figures = self:spawn(tables.append(argv, self:bubblewrap())).wait().stdout
  self.ratio(
    "the hook's answer and its `git status`, to bubblewrap running bash",
    table.unpack(lx.json.decode(figures))
  )
end

function measures.serve(self)
  local argv = {
    "/usr/bin/python3",
    scene.source .. "/tests/bench/serve.py",
    PROGRAM,
    table.unpack(self:bubblewrap()),
  }
  local figures = lx.json.decode(self:spawn(argv).wait().stdout)
  self.ratio("warm `serve` round trip, to subprocess.run", table.unpack(figures.warm))
  local ours, theirs = table.unpack(figures.back_to_back)
  self.ratio("two clients back to back, to bubblewrap", ours, theirs, "a second")
end

function measures.capture(self)
  self:sh(
    "for i in {1..40}; do cat " .. scene.source .. "/lua/luaexec/*/*.lua; done | head -c 16M >text"
  )
  for name, producer in pairs({
    zeros = "head -c 1G /dev/zero",
    text = "for i in {1..64}; do cat text; done",
  }) do
    local ours, piped =
      { PROGRAM, "--json", "workspace", producer },
      { "/bin/bash", "-c", producer .. " | cat >/dev/null" }
    self.ratio(("capturing 1 GB of %s, to a pipe into cat"):format(name), self:race(9, ours, piped))
  end
  for _, flags in ipairs({ "--json", "" }) do
    local line = "/usr/bin/time -f %%M %s %s workspace head -c 5G /dev/zero 2>&1 >/dev/null"
    local peak = self:sh(line:format(PROGRAM, flags))
    local what = flags == "" and "streaming" or "capturing"
    self.figure(
      "peak resident memory " .. what .. " 5 GB",
      ("%.1f MB"):format(tonumber(peak) * 1024 / 1e6)
    )
  end
end

function measures.build(self)
  self:sh(
    ("cp -r %s/{CMakeLists.txt,LICENSE,README.md,cmake,docs,lua,packaging,policies,src} ."):format(
      scene.source
    )
  )
  -- At once and on one core: speed differs between moments, and cores, by more than is measured.
  local core = self:sh("taskset -pc $$"):match("(%d+)%s*$")
  local line = ("taskset -pc %s $$ && "):format(core)
    .. "rm -rf @ && cmake -S . -B @ && cmake --build @ --target luaexec"
  local rounds = {}
  for round = 1, 5 do
    local inside = self:start({ "--approve", "agent", (line:gsub("@", "in")) })
    local outside = self:spawn({ "/bin/bash", "-c", (line:gsub("@", "out")) })
    inside, outside = inside.wait(), outside.wait()
    assert(inside.exit_code == 0 and outside.exit_code == 0, inside.stderr .. outside.stderr)
    local others = math.min(inside.duration_ms, outside.duration_ms) / 2 -- until the first has ended
    rounds[round] = { (inside.duration_ms - others) / 1000, (outside.duration_ms - others) / 1000 }
  end
  table.sort(rounds, function(a, b)
    return a[1] / a[2] < b[1] / b[2]
  end)
  self.ratio("building luaexec under `agent`, to outside", table.unpack(rounds[3]))
end

function measures.supervisor(self)
  self:make_tree()
  self:sh("mv tree read")
  for _, work in ipairs({
    {
      "`grep -r` over 9,000 files, 10 times",
      "for i in {1..10}; do grep -r nowhere read; done; true",
    },
    { "500 execs", "for i in {1..500}; do /bin/true; done" },
    { "unpacking and removing 9,000 small files", "tar -xf tree.tar && rm -r tree" },
  }) do
    for _, engine in ipairs({ "namespaces", "landlock" }) do
      local policy =
        self:policy(('{ extends = "agent", sandbox = { engine = %q } }'):format(engine))
      local inside, outside =
        { PROGRAM, "--approve", policy, work[2] }, { "/bin/bash", "-c", work[2] }
      self.ratio(("%s, under %s"):format(work[1], engine), self:race(5, inside, outside))
    end
  end
end

return measures
