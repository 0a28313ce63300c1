-- Describes the tools to a model, with what this policy allows, so that it need not find out by
-- failing.
local arguments = require "luaexec.tools.arguments"
local authorize = require "luaexec.request.authorize"
local network = require "luaexec.sandbox.network"
local new_scope = require "luaexec.process.scope"
local pipeline = require "luaexec.request"
local resolve = require "luaexec.policy.resolve"
local tables = require "luaexec.base.tables"
local tools = require "luaexec.tools"
local units = require "luaexec.base.units"

local catalog = {}

-- Clients cut a description short at about 2,000 characters.
local MAX_RULES, MAX_PATHS = 800, 200

local PURPOSES = {
  exec_command = "Runs a shell command in the workspace and returns its output, stderr merged. "
    .. "If it is still running after yield_time_ms, it goes on and you get a session ID for "
    .. "write_stdin. A hint says whether what it leaves in the background goes on or was ended.",
  write_stdin = "Returns the new output of a running exec_command session, after typing `chars` "
    .. "into it if you give any. Typing needs a session that was started with tty=true.",
  apply_patch = [[
Adds, changes, moves and deletes files. Either the whole patch applies, or nothing changes.

*** Begin Patch
*** Add File: docs/new.md
+every line starts with a plus
*** Update File: src/app.py
*** Move to: src/main.py
@@ def greet():
     name = input()
-    print("Hi")
+    print("Hello", name)
*** Delete File: old.txt
*** End Patch

"Move to" is optional. Each chunk starts with @@, optionally followed by a line of the file that
comes before the change. Give about three unchanged lines around each change, each behind a space.
Chunks go in the file's order. Paths are relative to the workspace.]],
  view_image = "Shows you a PNG, JPEG, GIF or WebP file.",
}

---@param items string[]
---@param room integer
---@return string
local function listing(items, room)
  local shown, size = {}, 0
  for _, item in ipairs(items) do
    size = size + #item + 4
    shown[#shown + 1] = size <= room and ("`%s`"):format(item) or nil
  end
  return table.concat(shown, ", ")
    .. (#shown < #items and (" and %d more"):format(#items - #shown) or "")
end

---@param lines string[]
---@param sentence string with a place for the items
---@param items string[]
---@param room integer? for them, if they are no paths
local function mention(lines, sentence, items, room)
  lines[#lines + 1] = items[1] and sentence:format(listing(items, room or MAX_PATHS)) or nil
end

---@param lines string[]
---@param eval Evaluation
local function describe_writing(lines, eval)
  local sandbox = eval.settings.sandbox
  if sandbox then
    lines[#lines + 1] = not sandbox.write[1] and "The workspace is read-only." or nil
    mention(lines, "Writable, besides a temporary folder: %s.", sandbox.write)
    mention(lines, "Read-only all the same: %s.", sandbox.write[1] and sandbox.protect or {})
  end
end

---@param lines string[]
---@param eval Evaluation
local function describe_reading(lines, eval)
  local sandbox = eval.settings.sandbox
  if sandbox then
    local narrow = not tables.contains(sandbox.read, "/")
    mention(lines, "Readable, besides what is writable: %s.", narrow and sandbox.read or {})
    lines[#lines + 1] = not narrow
        and sandbox.home == "tools"
        and "Of the home folder, only the workspace and what tools need can be read."
      or nil
    mention(lines, "Hidden: %s.", sandbox.hide)
  end
end

---@param lines string[]
---@param eval Evaluation
local function describe_limits(lines, eval)
  local sandbox, limit = eval.settings.sandbox, eval.settings.tools.session_timeout
  lines[#lines + 1] = (not sandbox or sandbox.network == true) and "The network can be reached."
    or sandbox and network.lists_hosts(sandbox) and "Only some hosts can be reached."
    or "There is no network, unless the policy grants it to a command."
  lines[#lines + 1] = limit
      and ("A command is ended after %s."):format(units.format_duration(limit))
    or nil
end

---@param lines string[]
---@param eval Evaluation
local function describe_rules(lines, eval)
  local always, sometimes = { allow = {}, ask = {}, deny = {} }, { allow = {}, ask = {}, deny = {} }
  local default = eval.settings.default
  for _, layer in ipairs(resolve.rules(eval)) do
    for _, rule in ipairs(layer.rules) do
      for decision, list in pairs(rule.when and sometimes or always) do
        list[#list + 1] = not tables.contains(list, rule[decision]) and rule[decision] or nil
      end
    end
  end
  mention(lines, "Refused: %s.", always.deny, MAX_RULES)
  mention(lines, "Refused in some cases: %s.", sometimes.deny, MAX_RULES)
  mention(lines, "The user is asked first about: %s.", always.ask, MAX_RULES)
  mention(lines, "The user may be asked about: %s.", sometimes.ask, MAX_RULES)
  if default ~= "allow" then
    mention(lines, "Allowed: %s.", always.allow, MAX_RULES)
    mention(lines, "Allowed in some cases: %s.", sometimes.allow, MAX_RULES)
    lines[#lines + 1] = default == "deny" and "Any other command is refused."
      or "Any other command needs approval."
  end
end

-- A typical request of each tool, and what is worth saying about the policy's answer to it.
local TOPICS = {
  exec_command = {
    request = { command = "true" },
    describe_writing,
    describe_limits,
    describe_rules,
    describe_reading,
  },
  write_stdin = { request = { kind = "input" } },
  apply_patch = { request = { kind = "patch", paths = {} }, describe_writing },
  view_image = { request = { kind = "image", paths = {} }, describe_reading },
}

---@param engine Engine
---@param topics table
---@return string
local function describe_policy(engine, topics)
  local request = tables.overlay(engine:tool_host(new_scope()).request, topics.request)
  return pipeline.inspect(engine.policy, request, nil, function(context)
    local lines = {}
    pcall(authorize.before, context.eval) -- settings may read its notes
    for _, describe in ipairs(topics) do
      describe(lines, context.eval)
    end
    return table.concat(lines, "\n")
  end)
end

---A policy that cannot answer for a made-up request may still answer for real ones.
---@param engine Engine
---@param name string
---@return string
local function description(engine, name)
  local known, terms = pcall(describe_policy, engine, TOPICS[name])
  return PURPOSES[name] .. (known and terms ~= "" and "\n\n" .. terms or "")
end

---@param engine Engine
---@return table[]
function catalog.tools(engine)
  local list = {}
  for index, name in ipairs(tools.NAMES) do
    list[index] = {
      name = name,
      description = description(engine, name),
      inputSchema = arguments.schema(assert(tools.find(name)).parameters),
      annotations = { readOnlyHint = name == "view_image" },
    }
  end
  return list
end

---@param engine Engine
---@return string
function catalog.instructions(engine)
  local words = "These tools work in %s, under a policy that the user chose. When something is "
    .. "refused, the reply says why, and how to ask the user for it if that can be done. Do not "
    .. "try to get around it."
  return words:format(engine.defaults.workspace)
end

return catalog
