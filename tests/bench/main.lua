-- Runs groups of measurements, each in a fresh scene; see docs/performance.md. Use tests/bench/run.
package.path = "tests/?.lua;" .. package.path
package.cpath = os.getenv("LUAEXEC_BUILD") .. "/?.so"

local lived_in = require "support.lived_in"
local scene = require "support.scene"

local GROUPS =
  "cold serve capture build supervisor history rules container transaction commit neighbours proxy growth peers"

local Bench = setmetatable({}, getmetatable(scene.suite()))
Bench.__index = Bench

-- The words of bubblewrap's nearest equivalent, then `...`.
function Bench:bubblewrap(...)
  local line = "/usr/bin/bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind @ @ "
    .. "--unshare-all --die-with-parent --new-session --"
  local words = {}
  for word in line:gmatch("%S+") do
    words[#words + 1] = word == "@" and self.workspace or word
  end
  return table.move({ ... }, 1, select("#", ...), #words + 1, words)
end

-- Each argv's median time in seconds, from runs that take turns.
function Bench:race(rounds, ...)
  local argv = { scene.build .. "/tests/race", tostring(rounds) }
  for index, command in ipairs({ ... }) do
    argv[#argv + 1] = index > 1 and ":::" or nil
    table.move(command, 1, #command, #argv + 1, argv)
  end
  local outcome, medians = self:spawn(argv).wait(), {}
  assert(outcome.exit_code == 0, outcome.stderr)
  for line in outcome.stdout:gmatch("%S+") do
    medians[#medians + 1] = tonumber(line)
  end
  return table.unpack(medians)
end

-- 9,000 small files in `tree`, and in tree.tar.
function Bench:make_tree()
  self:sh([[for d in {1..90}; do mkdir -p tree/$d; for f in {1..100}; do
    seq $f 300 >tree/$d/$f.txt; done; done; tar -cf tree.tar tree]])
end

function Bench.ratio(what, ours, baseline, unit)
  local scale = unit and 1 or 1000
  local figures = ("%.4g / %.4g %s"):format(ours * scale, baseline * scale, unit or "ms")
  print(("%-66s %7.3f   %s"):format(what, ours / baseline, figures))
end

function Bench.figure(what, text)
  print(("%-66s %s"):format(what, text))
end

local measures = {}
for _, file in ipairs({ "speed", "features", "history", "growth", "peers" }) do
  for name, measure in pairs(require("bench." .. file)) do
    measures[name] = measure
  end
end

for name in (arg[1] and table.concat(arg, " ") or GROUPS):gmatch("%S+") do
  local self = setmetatable({}, Bench)
  self:setUp()
  self.env.DEMO_TOKEN = "a-secret-of-the-usual-length"
  lived_in.furnish(self, "http://127.0.0.1:9", self.outside)
  self:write("f", "line\n")
  local done, problem = pcall(assert(measures[name], "the groups are: " .. GROUPS), self)
  self:tearDown()
  assert(done, problem)
end
