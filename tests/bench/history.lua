-- What the history costs.
local core = require "luaexec.core"
local scene = require "support.scene"

local measures = {}

local POLICY = '{ extends = "agent", sandbox = { engine = %q } }'

local function one_among_many(self)
  local commands = {}
  for index, folders in ipairs({ 2000, 200, 2 }) do
    local make = "mkdir ../w%d; cd ../w%d; for d in {1..%d}; do mkdir $d; touch $d/{1..100}; done"
    self:sh(make:format(index, index, folders) .. "; sync -f .")
    commands[index] = { scene.program, "-C", "../w" .. index, "agent", "echo $RANDOM >>1/1" }
  end
  local unrecorded = self:policy('{ extends = "agent", history = false }')
  for _, index in ipairs({ 1, 3 }) do
    table.insert(commands, { scene.program, "-C", "../w" .. index, unrecorded, commands[1][5] })
  end
  local large, medium, small, bare_large, bare_small = self:race(200, table.unpack(commands))
  self.ratio("changing one file among 200,000, to one among 20,000", large, medium)
  self.ratio("the same, to one among 200", large, small)
  self.ratio("that, with no history", bare_large, bare_small)
end

-- The files are on the disk, as a user's are.
local function time_removal(self, argv)
  self:sh("tar -xf ../tree.tar; sync -f .")
  local start = core.now()
  assert(self:spawn(argv).wait().exit_code == 0 and not self:exists("tree"))
  return core.now() - start
end

local function removal(self, engine)
  local inside = { scene.program, "--approve", self:policy(POLICY:format(engine)), "rm -r tree" }
  local times = { {}, {} }
  for round = 1, 7 do
    times[1][round] = time_removal(self, inside)
    times[2][round] = time_removal(self, { "/bin/bash", "-c", "rm -r tree" })
  end
  table.sort(times[1])
  table.sort(times[2])
  self.ratio("removing 9,000 small files with history, under " .. engine, times[1][4], times[2][4])
end

function measures.history(self)
  self:make_tree()
  self:sh("mv tree.tar ..; rm -r tree")
  removal(self, "namespaces")
  removal(self, "landlock")
  one_among_many(self)
end

return measures
