-- `luaexec hook run ID COMMAND`: runs, once, a command that a hook has let through.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local handover = require "luaexec.frontends.handover"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local pins = require "luaexec.workspace.pins"
local run = require "luaexec.frontends.cli.run"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local is_confined = lazy "luaexec.frontends.is_confined"
local pending = lazy "luaexec.frontends.pending"

local CONFINED = "the command was not run: the agent has put luaexec inside a sandbox of its own, "
  .. "where it cannot work. The user can mend that with `luaexec setup codex`, or for another "
  .. "agent by turning that sandbox off"
local UNKNOWN = "the command was not run: no hook has left this call in %s, or it has been run "
  .. "already. Give the shell tool the plain command"

local PROVIDE = 'command -v %s >/dev/null || %s() { (exec -a %s %s "$@"); }; '

---@param left LeftCall
---@return string? commands for bash to run first
local function prelude_of(left)
  local steps, name = {}, left.provided and left.provided.name
  steps[#steps + 1] = name and PROVIDE:format(name, name, name, text.quote(left.provided.program))
  steps[#steps + 1] = left.report
    and ("trap %s EXIT; "):format(text.quote("pwd -P 2>/dev/null >|" .. text.quote(left.report)))
  return steps[1] and table.concat(steps)
end

---Leaves a link for the agent's shell to follow. That is not confined, so it stays in the workspace.
---@param left LeftCall
---@param link string
local function pass_on_folder(left, link)
  local workspace = left.request.workspace
  local reported = (disk.read(left.report, 8192) or ""):match("^(/[^\0]*)\n$")
  core.files.remove(left.report)
  local folder, type = paths.resolve(paths.absolute(reported or left.request.cwd, workspace))
  local is_inside = type == "directory" and paths.within(folder, workspace)
  assert(core.files.make_link(link, is_inside and folder or workspace))
end

---@param id string
---@param command string
---@return LeftCall
local function claim(id, command)
  local left = handover.take("calls", id)
  if not left or left.request.command ~= command then
    fail(is_confined() and CONFINED or UNKNOWN, paths.parent(handover.path("calls", "ID")))
  elseif left.approval and not pending.redeem(left.approval) then
    fail("the command was not run: its approval has been used, or has expired")
  end
  return left --[[@as LeftCall]]
end

---@param words string[] after `run`
---@return integer status
return function(words)
  local left = claim(words[1] or "", words[2] or fail("usage: luaexec hook run ID COMMAND"))
  left.request.cwd = left.request.cwd or assert(core.current_folder())
  if left.follows then
    pins.lapse(left.request.workspace, left.follows)
  end
  local status = run({
    request = left.request,
    operands = { left.policy, "-c", left.request.command },
    own_exit_code = true,
    answers_succeed = left.fails_on_answers,
    asks_by = "hook",
    protect = left.protect,
    prelude = prelude_of(left),
    read = tables.append({ left.provided and left.provided.program }, left.read),
  })
  if left.report then
    pass_on_folder(left, handover.path("calls", words[1] .. ".cwd"))
  end
  return status
end
