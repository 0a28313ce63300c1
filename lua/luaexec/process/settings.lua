-- What can be asked of a process, by a policy or through the primitives.
local shape = require "luaexec.base.shape"

local settings = {}

settings.variable_name = shape.matching("^[^=]+$", "a variable's name")

---@type Shape
settings.variable_value = shape.either(shape.text, {
  expected = "a number",
  accept = function(value)
    return type(value) == "number" and tostring(value) or nil
  end,
})

settings.env = shape.map(settings.variable_name, settings.variable_value)

settings.argv = shape.list(shape.text)
function settings.argv.refine(argv)
  return #argv == 0 and "is empty: it needs a program" or nil
end

settings.time = shape.or_false(shape.duration)

settings.grace = shape.either(shape.duration, {
  expected = "0",
  accept = function(value)
    return require("luaexec.base.units").duration(value)
  end,
})

-- The kernel's smallest quota is a hundredth of its period.
local CORES = shape.positive(function(value)
  return type(value) == "number" and value >= 0.01 and value <= 65536 and value or nil
end, "a number of cores from 0.01 to 65536, such as 2 or 0.25")

-- No program starts in less, and a bare number this small was meant as MiB.
local MEMORY = shape.positive(function(value)
  local bytes = shape.size.accept(value)
  return bytes and bytes >= 1 << 20 and bytes or nil
end, 'a size of 1 MiB or more, such as "512M"')

settings.limits = shape.record({
  memory = shape.or_false(MEMORY),
  cpus = shape.or_false(CORES),
  pids = shape.or_false(shape.count),
  flood = shape.boolean,
  cpu_time = settings.time,
  file_size = shape.or_false(shape.size),
  open_files = shape.or_false(shape.count),
})

settings.keep = shape.choice("both", "head", "tail")

settings.DEFAULT_GRACE = 1
settings.DEFAULT_CAPTURE = 256 << 10
settings.DEFAULT_WINDOW = { rows = 24, columns = 80 }

return settings
