-- `luaexec ps` and `luaexec stop`: what is running in a workspace.
local fail = require "luaexec.base.fail"
local is_confined = require "luaexec.frontends.is_confined"
local output = require "luaexec.frontends.cli.output"
local paths = require "luaexec.base.paths"
local running = require "luaexec.workspace.running"
local text = require "luaexec.base.text"

local commands = {}

local PATIENCE = 30 -- seconds
local SHORT_ID = 8
local ROW = "%-8s  %-8s  %-10s  %s\n"
local SILENT = "(its luaexec does not answer, and may be stopped)"

---Unless -C names one, it is the nearest folder up from here that has had anything running.
---@param parsed Options
---@return string
local function workspace_of(parsed)
  if is_confined() then
    fail("a sandbox has no sight of luaexec's list; in here, use ps and kill")
  end
  local here = paths.resolve(paths.absolute(parsed.request.workspace or "."))
  local folder = here
  while not parsed.request.workspace and folder ~= "/" and not running.has_had_any(folder) do
    folder = paths.parent(folder)
  end
  return folder == "/" and here or folder
end

---@param command RunningCommand
---@return string
local function row(command)
  local started = command.started and os.date("%H:%M:%S", command.started) or "-"
  local ends = command["until"] and os.date("%H:%M:%S", command["until"]) or "foreground"
  local line = text.excerpt(command.command or SILENT, 200)
  return ROW:format(command.id:sub(1, SHORT_ID), started, command.command and ends or "-", line)
end

---@param parsed Options
---@return integer status
function commands.ps(parsed)
  if parsed.operands[1] then
    fail("usage: luaexec ps [-C DIR] [--json]")
  end
  local listed = running.list(workspace_of(parsed))
  if parsed.json then
    output.json(listed)
    return 0
  end
  local rows = { listed[1] and ROW:format("ID", "STARTED", "UNTIL", "COMMAND") }
  for _, command in ipairs(listed) do
    rows[#rows + 1] = row(command)
  end
  output.answer(table.concat(rows))
  return 0
end

---@param listed RunningCommand[]
---@param prefix string
---@return RunningCommand
local function find(listed, prefix)
  local found
  for _, command in ipairs(listed) do
    if prefix ~= "" and command.id:sub(1, #prefix) == prefix then
      found = found and fail("%s begins more than one id", prefix) or command
    end
  end
  return found or fail("%s is not running here; see `luaexec ps`", text.printable(prefix))
end

---Ends nothing unless every word names something.
---@param parsed Options
---@return integer status
function commands.stop(parsed)
  local workspace, ids = workspace_of(parsed), {}
  local listed = running.list(workspace)
  local chosen = parsed.operands[1] and {} or listed
  for index, prefix in ipairs(parsed.operands) do
    chosen[index] = find(listed, prefix)
  end
  for _, command in ipairs(chosen) do
    ids[command.id] = true
  end
  local left = running.stop(workspace, ids, PATIENCE)
  for _, command in ipairs(chosen) do
    local form = left[command.id] and "could not stop %s: %s" or "stopped %s: %s"
    output.say(form:format(command.id:sub(1, SHORT_ID), text.excerpt(command.command or SILENT)))
  end
  if not chosen[1] then
    output.say("nothing is running in " .. text.printable(workspace))
  end
  return next(left) and 1 or 0
end

return commands
