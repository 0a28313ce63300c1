-- What a result's hints say of a commit.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local notes = {}

local MOST_NAMED = 10

---The first few, for a message.
---@param list string[] real paths
---@param workspace string
---@return string
function notes.names(list, workspace)
  local names = {}
  for index = 1, math.min(#list, MOST_NAMED) do
    local path = list[index]
    names[index] = text.printable(path == workspace and "." or paths.relative(path, workspace))
  end
  return table.concat(names, ", ")
    .. (#list > #names and (" and %d more"):format(#list - #names) or "")
end

---@param conclusion Conclusion
---@param workspace string
---@return string[]
local function of_conclusion(conclusion, workspace)
  local said = {}
  if conclusion.left[1] then
    said[1] = "these were left as they are, since somebody has changed them or the commit's stage: "
      .. notes.names(conclusion.left, workspace)
  end
  if conclusion.places[1] then
    local what = conclusion.kept[1] and notes.names(conclusion.kept, workspace) or "some files"
    local where = text.printable(table.concat(conclusion.places, " and in "))
    said[#said + 1] = ("another version of %s is in %s"):format(what, where)
  end
  return said
end

---@param ending Ending
---@param workspace string
---@return string[]
function notes.of(ending, workspace)
  if ending.obstacle then
    local rest = ending.status == "done" and "tidies up after" or "undoes"
    local note = "the next request that may write here %s this commit, which could not: %s"
    return { note:format(rest, text.printable(ending.obstacle)) }
  end
  return ending.conclusion and of_conclusion(ending.conclusion, workspace) or {}
end

---@param ending Ending one that has failed
---@param workspace string
---@return string
function notes.failure(ending, workspace)
  local problem = text.printable(assert(ending.problem))
  local reason = ending.errno and core.strerror(ending.errno) or problem -- which may name a slot
  return ending.path
      and ("cannot write %s: %s"):format(notes.names({ ending.path }, workspace), reason)
    or problem
end

---@param verb "finished"|"undone"|"abandoned"
---@param conclusion Conclusion
---@param workspace string
---@return string[]
function notes.interrupted(verb, conclusion, workspace)
  local first = verb == "abandoned" and "was left as it is, since part of its stage is gone"
    or conclusion.left[1] and "was undone in part"
    or "was " .. verb
  return tables.append({ "an interrupted commit " .. first }, of_conclusion(conclusion, workspace))
end

return notes
