-- Sizes and durations.
local lu = require "luaunit"
local units = require "luaexec.base.units"

local SIZES = { [""] = 0, b = 0, k = 10, KB = 10, KiB = 10, M = 20, mi = 20, gb = 30, TiB = 40 }
local MILLISECONDS = { ms = 1, [""] = 1e3, S = 1e3, m = 6e4, min = 6e4, h = 36e5, d = 864e5 }
local SCRAPS =
  { "0", "1", "9", "99999999999", ".", " ", "-", "e", "x", "k", "i", "b", "m", "s", "\0" }
local NUMBERS = { -1, 0, 0.5, 0 / 0, 1 / 0, math.maxinteger, math.mininteger, 2 ^ 62, 2 ^ 53 }

local sorted_keys = require("luaexec.base.tables").sorted_keys

local function written(random, amount, unit)
  return random:text(1, { " " }) .. amount .. random:text(1, { " " }) .. unit
end

local properties = {}

function properties.a_size_is_its_amount_times_a_power_of_two(random)
  local quarters, unit = random:number(1 << 20) - 1, random:pick(sorted_keys(SIZES))
  local text = written(random, quarters / 4, unit)
  lu.assertEquals(units.size(text), (quarters << SIZES[unit]) // 4, text)
end

function properties.a_duration_is_its_amount_times_its_unit_and_reads_back(random)
  local amount, unit = random:number(999), random:pick(sorted_keys(MILLISECONDS))
  local text, seconds = written(random, amount, unit), amount * MILLISECONDS[unit] / 1000
  lu.assertAlmostEquals(units.duration(text), seconds, 1e-9, text)
  lu.assertAlmostEquals(units.duration(units.format_duration(seconds)), seconds, 1e-9, text)
end

function properties.anything_else_is_refused_or_in_range(random)
  local value = random:one_in(9) and random:pick(NUMBERS) or random:text(6, SCRAPS)
  local size, seconds, shown = units.size(value), units.duration(value), lu.prettystr(value)
  lu.assertTrue(not size or math.type(size) == "integer" and size >= 0, shown)
  lu.assertTrue(not seconds or seconds >= 0 and seconds < math.huge, shown)
  if type(value) == "string" and (value:find("[-ex\0]") or not value:find("%d")) then
    lu.assertNil(size or seconds, shown)
  end
end

return properties
