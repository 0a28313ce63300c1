-- luaexec's entries under "hooks" in a settings file, where three of the agents have the same form.
local agents = require "luaexec.frontends.hooks.agents"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local line = require "luaexec.frontends.hooks.line"
local parse = require "luaexec.base.json_document"
local shell = require "luaexec.shell"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local entries = {}

entries.EMPTY = "{}\n"

local ENTRY = '{ "matcher": %s, "hooks": [{ "type": "command", "command": %s }] }'

-- An agent lets a call through if it does not wait for the hook, or skips it.
local LOOPHOLES = { "async", "asyncRewake", "if", "once" }
local LEAST_TIMEOUTS = { claude = 30, codex = 30, gemini = 30000 }

local NOT_PLAIN = "a hook runs luaexec as a part of a longer line, which setup would break; make "
  .. "that a plain `luaexec hook %s POLICY`, or remove it"

---@param command string
---@param host string
---@return boolean whether it runs the hook and nothing else, and has the hook's exit status
local function is_plain(command, host)
  local parts = command:find("^[^!({]") and shell.parse(command .. " || exit 2") or {}
  local first = #parts == 2 and parts[2].argv[1] == "exit" and parts[1]
  return first
    and first.argv[2] == "hook"
    and first.argv[3] == host
    and not (first.assignments[1] or first.redirections[1])
end

---@param hook any
---@param host string
---@return string? words what it gives `luaexec hook HOST`, if it runs just that
---@return boolean? runs_more it runs that, and more
function entries.words_of(hook, host)
  local command = tostring(type(hook) == "table" and hook.command):gsub("%s*||%s*exit 2%s*$", "")
  local program, words = command:match("^(.-) hook " .. host .. " (.*)$")
  if not (program and (program:find("luaexec") or program == line.quote(line.program()))) then
    return nil
  elseif not is_plain(command, host) then
    return nil, true
  end
  return words
end

---@param target SetupTarget
---@return string
function entries.command(target)
  return ("%s hook %s %s || exit 2"):format(line.quote(line.program()), target.host, target.words)
end

---@param host string
---@return table<string, string> by event, a pattern for the tools that concern luaexec
function entries.matchers(host)
  local agent, all, of_files = agents[host], {}, {}
  for _, name in ipairs(tables.sorted_keys(agent.tools)) do
    all[#all + 1], of_files[#of_files + 1] = name, agent.tools[name].access and name or nil
  end
  local matchers = { [agent.before] = ("^(%s)$"):format(table.concat(all, "|")) }
  for _, event in ipairs(agent.after) do
    matchers[event] = ("^(%s)$"):format(table.concat(of_files, "|"))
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
  return parse(is_blank and entries.EMPTY or contents --[[@as string]])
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

---Changes what it must of an entry that has no other hook. The rest of it is the user's.
---@param document JsonDocument
---@param place HookPlace
---@param matcher string
---@param target SetupTarget
---@return JsonDocument
local function update(document, place, matcher, target)
  local function find(...)
    return document:find("hooks", place.event, place.group, ...)
  end
  local command, timeout = entries.command(target), place.hook.timeout
  if place.hook.command ~= command then
    document = document:replace(find("hooks", 1, "command"), core.json.encode(command))
  end
  if not find("matcher") then
    document = document:append(find(), '"matcher": ' .. core.json.encode(matcher))
  elseif place.matcher ~= matcher then
    document = document:replace(find("matcher"), core.json.encode(matcher))
  end
  local is_short = type(timeout) == "number" and timeout < LEAST_TIMEOUTS[target.host]
  for _, name in ipairs(tables.append({ is_short and "timeout" or nil }, LOOPHOLES)) do
    local field = place.hook[name] and find("hooks", 1, name)
    document = field and document:remove(find("hooks", 1), field) or document
  end
  return document
end

---An entry that is there already keeps its place, since Codex trusts each hook by that.
---@param contents string?
---@param target SetupTarget
---@return string? contents nil if nothing is left
function entries.edit(contents, target)
  local document = entries.read(contents)
  local wanted = target.words and entries.matchers(target.host) or {}
  local places, before = entries.list(document), document.text
  for number = #places, 1, -1 do
    local place = places[number]
    local is_ours, runs_more = entries.words_of(place.hook, target.host)
    local is_alone = #document:find("hooks", place.event, place.group, "hooks") == 1
    if runs_more then
      fail(NOT_PLAIN, target.host)
    elseif is_ours and is_alone and wanted[place.event] then
      document, wanted[place.event] = update(document, place, wanted[place.event], target), nil
    elseif is_ours then
      document = remove(document, place)
    end
  end
  local agent, encode = agents[target.host], core.json.encode
  for _, event in ipairs({ agent.before, table.unpack(agent.after) }) do
    if wanted[event] then
      local entry = ENTRY:format(encode(wanted[event]), encode(entries.command(target)))
      document = add(document, event, entry)
    end
  end
  if document.text == before then
    return contents
  end
  return not document.text:find("^{%s*}%s*$") and document.text or nil
end

return entries
