-- Finds the rules that may concern a program, so that the others cost nothing.
local basename = require("luaexec.rules.path").basename

local index = {}

---@alias Decision "allow"|"ask"|"deny"

---@class rules.Rule
---@field allow? string
---@field ask? string
---@field deny? string
---@field reason? string
---@field needs? string
---@field at_exec? boolean
---@field when? function

---@class rules.Index positions in a list of rules
---@field named table<string, integer[]> by the name of the program
---@field wild integer[] those with a `*` in their program

---@param rules rules.Rule[]
---@return rules.Index
local function build(rules)
  local named, wild = {}, {}
  for position, rule in ipairs(rules) do
    local programs = (rule.deny or rule.ask or rule.allow or ""):match("%S+")
    if programs:find("*", 1, true) then
      wild[#wild + 1] = position
    else
      for program in programs:gmatch("[^|]+") do
        local name = basename(program)
        local positions = named[name] or {}
        named[name] = positions
        if positions[#positions] ~= position then
          positions[#positions + 1] = position
        end
      end
    end
  end
  return { named = named, wild = wild }
end

---A list of rules is indexed once, so it must not change after it has been used.
---@type table<rules.Rule[], rules.Index>
local built = setmetatable({}, { __mode = "k" })

---The positions of the rules that may match a program, in order. The list is not to be changed.
---@param rules rules.Rule[]
---@param program string
---@return integer[]
function index.candidates(rules, program)
  built[rules] = built[rules] or build(rules)
  local named, wild = built[rules].named[basename(program)], built[rules].wild
  if not named or #wild == 0 then
    return named or wild
  end
  local positions = table.move(wild, 1, #wild, #named + 1, table.move(named, 1, #named, 1, {}))
  table.sort(positions)
  return positions
end

---Globs for the last names of the programs that a pattern could match.
---@param source string
---@return string[]
function index.globs(source)
  local globs = {}
  for program in source:match("%S+"):gmatch("[^|]+") do
    local name = basename(program)
    if name ~= program then -- in a path, a `*` may stand for folders too
      name = name:match("^.*(%*.*)") or name
    end
    globs[#globs + 1] = name ~= "" and name:gsub("[[\\]", "?") or nil
  end
  return globs
end

return index
