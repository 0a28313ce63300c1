-- Tries each property in tests/fuzz/targets on inputs made from a run of seeds.
-- LUAEXEC_SEED and LUAEXEC_ROUNDS choose another or a longer run.
local lu = require "luaunit"
require "luaexec"

local new_random = require "fuzz.random"

local SEED = math.tointeger(os.getenv("LUAEXEC_SEED") or 1)
local ROUNDS = math.tointeger(os.getenv("LUAEXEC_ROUNDS") or 500)

-- Counted, not timed: no input here needs a hundredth of it.
local MAX_INSTRUCTIONS = 200000000

local function try(property, seed)
  debug.sethook(function()
    error("it does not end")
  end, "", MAX_INSTRUCTIONS)
  local held, problem = xpcall(property, debug.traceback, new_random(seed))
  debug.sethook()
  lu.assertTrue(held, ("with LUAEXEC_SEED=%d LUAEXEC_ROUNDS=1: %s"):format(seed, problem))
end

local suite = {}

for _, target in ipairs({ "glob", "http", "patch", "rpc", "settings", "shell", "units", "wire" }) do
  for name, property in pairs((require("fuzz.targets." .. target))) do
    suite[("test_%s_%s"):format(target, name)] = function()
      for seed = SEED, SEED + ROUNDS - 1 do
        try(property, seed)
      end
    end
  end
end

return suite
