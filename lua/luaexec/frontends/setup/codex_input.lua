-- Codex asks before a model types into any command outside its own sandbox, where all of luaexec's
-- are. This turns that off in config.toml, unless the user has a setting for it.
local toml = require "luaexec.base.toml"

local NAME, MARK = "write_stdin_approval", " # for luaexec"
local SETTING, HEADER = NAME .. " = false" .. MARK, "[features]" .. MARK

local input = {}

---@param contents string
---@return TomlStatement[] those about features
local function features_in(contents)
  local found = {}
  for _, statement in ipairs(toml.statements(contents)) do
    found[#found + 1] = statement.path[1] == "features" and statement or nil
  end
  return found
end

---@param contents string that is empty, or ends in a newline
---@return string
function input.allow(contents)
  local newline, header, dotted = contents:match("\r?\n") or "\n", nil, nil
  for _, statement in ipairs(features_in(contents)) do
    if statement.path[2] == NAME or statement.value and not statement.path[2] then
      return contents
    end
    header = not statement.path[2] and statement or header
    dotted = dotted
      or statement.value and contents:find("^%s*features", statement.first) and statement
  end
  if not (header or dotted) then
    return contents .. (contents == "" and "" or newline) .. HEADER .. newline .. SETTING .. newline
  end
  local at, line = (header or dotted).last, (header and "" or "features.") .. SETTING
  return contents:sub(1, at) .. line .. newline .. contents:sub(at + 1)
end

---@param contents string
---@return string without what allow() has added
function input.restore(contents)
  local found = features_in(contents)
  for index = #found, 1, -1 do
    local statement = found[index]
    local is_ours = contents:sub(statement.first, statement.last):find(MARK, 1, true)
    if is_ours and (statement.value or #found == 1) then
      local head = contents:sub(1, statement.first - 1)
      head = not statement.value and head:match("^(.*\n)\r?\n$") or head
      contents = head .. contents:sub(statement.last + 1)
      table.remove(found, index)
    end
  end
  return contents
end

return input
