-- luaexec's entries under "hooks" in a settings file, where three of the agents have the same form.
local agents = require "luaexec.frontends.hooks.agents"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local line = require "luaexec.frontends.hooks.line"
local parse = require "luaexec.base.json_document"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local entries = {}

local ENTRY = '{ "matcher": %s, "hooks": [{ "type": "command", "command": %s }] }'

---@param hook any
---@param host string
---@return string? words what it gives `luaexec hook HOST`, if it runs that
function entries.words_of(hook, host)
  local command = type(hook) == "table" and hook.command
  local program, words = tostring(command):match("^(.-) hook " .. host .. " (.*)$")
  local is_ours = program and (program:find("luaexec") or program == line.quote(line.program()))
  return is_ours and (words:gsub("%s*||%s*exit 2%s*$", "")) or nil
end

---@param target SetupTarget
---@return string
function entries.command(target)
  return ("%s hook %s %s || exit 2"):format(line.quote(line.program()), target.host, target.words)
end

---@param host string
---@return table<string, string> by event, a pattern for the tools that concern luaexec
function entries.matchers(host)
  local agent, all, writing = agents[host], {}, {}
  for _, name in ipairs(tables.sorted_keys(agent.tools)) do
    all[#all + 1], writing[#writing + 1] = name, agent.tools[name].access == "write" and name or nil
  end
  local matchers = { [agent.before] = ("^(%s)$"):format(table.concat(all, "|")) }
  for _, event in ipairs(agent.after) do
    matchers[event] = ("^(%s)$"):format(table.concat(writing, "|"))
  end
  return matchers
end

---A hook, and where it stands.
---@class HookPlace
---@field event string
---@field group integer
---@field index integer in the group
---@field hook any
---@field matcher any

---@param document JsonDocument
---@return HookPlace[]
function entries.list(document)
  local places = {}
  for _, event in ipairs(document:find("hooks") or {}) do
    for group, node in ipairs(event.kind == "list" and event or {}) do
      for index, hook in ipairs(document:find("hooks", event.key, group, "hooks") or {}) do
        local place = { event = event.key, group = group, index = index, hook = hook.value }
        places[#places + 1], place.matcher = place, node.value.matcher
      end
    end
  end
  return places
end

---@param contents string?
---@return JsonDocument
function entries.read(contents)
  local is_blank = not text.without_bom(contents or ""):find("%S")
  return parse(is_blank and "{}\n" or contents --[[@as string]])
end

---Removes a hook, and whatever held nothing else.
---@param document JsonDocument
---@param place HookPlace
---@return JsonDocument
local function remove(document, place)
  local path = { "hooks", place.event, place.group, "hooks", place.index }
  if #document:find(table.unpack(path, 1, 4)) == 1 then
    path = { "hooks", place.event, place.group }
  end
  repeat
    local item = assert(document:find(table.unpack(path)))
    path[#path] = nil
    document = document:remove(assert(document:find(table.unpack(path))), item)
  until not path[1] or not document:is_empty(assert(document:find(table.unpack(path))))
  return document
end

---@param document JsonDocument
---@param event string
---@param entry string
---@return JsonDocument
local function add(document, event, entry)
  if not document:find("hooks") then
    document = document:append(document.root, '"hooks": {}')
  end
  local hooks = assert(document:find("hooks"))
  if hooks.kind ~= "object" then
    fail('"hooks" is not an object')
  elseif not document:find("hooks", event) then
    document = document:append(hooks, ('"%s": []'):format(event))
  end
  local list = assert(document:find("hooks", event))
  return list.kind == "list" and document:append(list, entry)
    or fail("hooks.%s is not a list", event)
end

---An entry that is there already keeps its place, since Codex trusts each hook by that.
---@param contents string?
---@param target SetupTarget
---@return string? contents nil if nothing is left
function entries.edit(contents, target)
  local document, wanted = entries.read(contents), {}
  for event, matcher in pairs(target.words and entries.matchers(target.host) or {}) do
    wanted[event] =
      ENTRY:format(core.json.encode(matcher), core.json.encode(entries.command(target)))
  end
  local places, before = entries.list(document), document.text
  for number = #places, 1, -1 do
    local place = places[number]
    local group, entry =
      assert(document:find("hooks", place.event, place.group)), wanted[place.event]
    if entries.words_of(place.hook, target.host) and entry and #group.value.hooks == 1 then
      local is_same = tables.equal(group.value, core.json.decode(entry))
      document, wanted[place.event] = is_same and document or document:replace(group, entry), nil
    elseif entries.words_of(place.hook, target.host) then
      document = remove(document, place)
    end
  end
  local agent = agents[target.host]
  for _, event in ipairs({ agent.before, table.unpack(agent.after) }) do
    document = wanted[event] and add(document, event, wanted[event]) or document
  end
  if document.text == before then
    return contents
  end
  return not document.text:find("^{%s*}%s*$") and document.text or nil
end

return entries
