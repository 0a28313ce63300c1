-- What the table library lacks.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

local tables = {}

-- Other tasks get a turn while this many keys are sorted.
local LONG = 2048

tables.copy = core.tables.copy
tables.deep_copy = core.tables.deep_copy
tables.equal = core.tables.equal

---A new table with the fields of both, where `top` wins.
---@param base table
---@param top table?
---@return table
function tables.overlay(base, top)
  local both = tables.copy(base)
  for key, value in pairs(top or {}) do
    both[key] = value
  end
  return both
end

---@generic T
---@param list T[]
---@param more T[]?
---@return T[] list
function tables.append(list, more)
  return more and table.move(more, 1, #more, #list + 1, list) or list
end

---@param a string
---@param b string
---@return boolean
local function in_order(a, b)
  loop.share()
  return a < b
end

---@param map table<string, any>
---@return string[]
function tables.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, #keys > LONG and in_order or nil)
  return keys
end

---@param words string separated by white space
---@return table<string, true>
function tables.set(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

---@param list any[]
---@param wanted any
---@return boolean
function tables.contains(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then
      return true
    end
  end
  return false
end

return tables
