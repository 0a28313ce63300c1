-- Each system call of a command's set-up fails in turn, and luaexec is killed at any moment.
-- LUAEXEC_ERRNO chooses another error, and LUAEXEC_SEED other moments.
local lu = require "luaunit"

local ordeal = require "support.ordeal"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

-- Under a sanitizer every run is several times slower.
local STRIDE = scene.scale(5, 1) * (ordeal.SANITIZED and 3 or 1)

local function fail_each_call(trial, stride)
  local calls = trial:calls(ordeal.SPARED)
  local begun, refused = false, 0
  for index, fault in ipairs(calls) do
    begun = begun or fault.call == "socketpair" -- all before the first keeper is the C library's
    if begun and fault.in_set_up and (index + scene.SEED) % stride == 0 then
      refused = refused + (trial:try(fault, ordeal.ERRNO).found.ran and 0 or 1)
    end
  end
  trial:conclude()
  lu.assertTrue(refused * stride > 50, "the faults had no effect")
end

local function kill_at_random(trial)
  local calls, ran = trial:calls({}), {}
  local random = require("fuzz.random")(scene.SEED)
  for _ = 1, 100 // STRIDE do
    ran[trial:try(random:pick(calls), "luaexec").found.ran or false] = true
  end
  ran[trial:try(calls[1], "luaexec").found.ran or false] = true
  ran[trial:try(calls[#calls], "luaexec").found.ran or false] = true
  trial:conclude()
  lu.assertEquals(ran, { [false] = true, [true] = true })
end

function suite:test_the_probe_sees_what_is_missing()
  local trial = ordeal.new(self, "auto", true)
  local open = self:policy('{ sandbox = false, env = { secrets = "keep" } }')
  local found = trial:run({ argv = { scene.program, open, "-c", trial.command } }).found
  local all = "ran write hide protect network signals secrets open_files privileges limits"
  lu.assertEquals(found, tables.set(all))
end

function suite:test_no_failed_call_weakens_the_namespaces_engine()
  self:needs_namespaces()
  fail_each_call(ordeal.new(self, "auto"), STRIDE)
end

-- Most of these calls are the same as above.
function suite:test_no_failed_call_weakens_a_narrow_view()
  self:needs_namespaces()
  fail_each_call(ordeal.new(self, "auto", true), 3 * STRIDE)
end

function suite:test_no_failed_call_weakens_the_landlock_engine_or_a_limit()
  fail_each_call(ordeal.new(self, "landlock", true), STRIDE)
end

function suite:test_a_kill_at_any_moment_leaves_nothing_running_under_namespaces()
  self:needs_namespaces()
  kill_at_random(ordeal.new(self, "auto", true))
end

function suite:test_a_kill_at_any_moment_leaves_nothing_running_under_landlock()
  kill_at_random(ordeal.new(self, "landlock", true))
end

return suite
