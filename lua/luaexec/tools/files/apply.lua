-- Applies a patch's edits: a worker in the sandbox drafts the new files, and the writer commits them.
local confine = require "luaexec.tools.files.confine"
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local notes = require "luaexec.workspace.writer.notes"
local paths = require "luaexec.base.paths"
local plans = require "luaexec.request.plan"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"
local views = require "luaexec.sandbox.view"
local writers = require "luaexec.workspace.writer"

local new_batch = lazy "luaexec.tools.files.batch"

-- A patch finds its place by context, so it can be drafted again if a file changes under it.
local TRIES = 5

local MOST_DRAFTED = 1 << 30

---@param context Context
---@param hints string[]
---@return Writer
local function open_writer(context, hints)
  return writers.open({
    workspace = context.eval.request.workspace,
    trees = plans.writable_trees(context),
    cancelled = context.scope.cancelled,
    hints = hints,
    history = context.history,
  })
end

---@param answer table the worker's
---@param attached fun(): string
---@return FileChange[]
local function drafted(answer, attached)
  local bytes, at = attached(), answer.listing + 1
  local changes = core.json.decode(bytes:sub(1, answer.listing))
  for _, change in ipairs(changes) do
    change.contents = change.size and bytes:sub(at, at + change.size - 1)
    at = at + (change.size or 0)
  end
  return changes
end

---@param changes FileChange[]
---@param workspace string
---@return Change[]
local function listed(changes, workspace)
  local list = {}
  for _, change in ipairs(changes) do
    local how = not change.old and "added" or change.size and "modified" or "deleted"
    local path = paths.relative(change.path, workspace)
    list[#list + 1] = (change.old or change.size) and { path = path, change = how } or nil
  end
  return list
end

---@param context Context
---@param changes FileChange[]
---@param engine string
---@return Batch
local function batch_of(context, changes, engine)
  local sandbox = plans.sandbox(context)
  local view = sandbox and views.of(sandbox) or nil
  return new_batch(changes, view, engine)
end

---@param ending Ending
---@param workspace string
---@return Status
---@return string
local function refusal(ending, workspace)
  local outcome = ending.is_partial and "Some files were changed." or "No file was changed."
  if ending.status == "cancelled" then
    return "cancelled", "the call was cancelled\n" .. outcome
  end
  local why = ending.paths
      and "somebody else keeps changing " .. notes.names(ending.paths, workspace)
    or notes.failure(ending, workspace)
  return "failed", why .. "\n" .. outcome
end

---@param context Context
---@param order PatchOrder
---@param writer Writer? none in a transaction, which seldom needs one
---@param hints string[]
---@return Result
---@return boolean? is_worth_retrying
local function try(context, order, writer, hints)
  local result, answer, attached = confine.perform(context, order, MOST_DRAFTED)
  if not answer or not answer.listing then
    return result
  end
  local own <close> = not writer and open_writer(context, hints) or nil
  local changes = drafted(answer, assert(attached))
  local ending = assert(writer or own):commit(function()
    return batch_of(context, changes, assert(result.sandbox).engine)
  end)
  local workspace = context.eval.request.workspace
  context:emit({ type = "committed", changes = listed(changes, workspace), ending = ending })
  if ending.status ~= "done" then
    result.exit_code = 1
    results.settle(result, refusal(ending, workspace))
  end
  if order.held and result.status == "failed" then
    result.status = "error" -- so that no `success` hook lets the other part land
  end
  return result, writer and ending.status == "conflict" and not ending.is_partial
end

---@param context Context
---@param order PatchOrder
---@return Result
return function(context, order)
  local sandbox, hints = context.eval.settings.sandbox, {}
  order.held = sandbox and sandbox.transaction and context.eval.request.workspace or nil
  order.largest = context.eval.settings.limits.file_size or nil
  local writer <close> = not order.held and open_writer(context, hints) or nil
  local result, is_worth_retrying
  for _ = 1, TRIES do
    result, is_worth_retrying = try(context, order, writer, hints)
    if not is_worth_retrying then
      break
    end
  end
  tables.append(result.hints, hints)
  return result
end
