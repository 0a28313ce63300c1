-- `log`, `diff` and `undo` for a host, under a policy. What they give is fit for a model, and an undo
-- is a request that always needs approval.
local abridge = require "luaexec.diff.abridge"
local authorize = require "luaexec.request.authorize"
local censor = require "luaexec.request.censor"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local pipeline = require "luaexec.request"
local preview = require "luaexec.request.preview"
local redact = require "luaexec.request.redact"
local report = require "luaexec.workspace.history.report"
local results = require "luaexec.request.result"
local shape = require "luaexec.base.shape"
local stores = require "luaexec.workspace.history"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local undo = require "luaexec.workspace.history.undo"

local history = {}

local USUAL_LIMIT, MOST_IN_LOG = 20, 50

local OUT_OF_REACH = "this undo would change paths that the policy hides or does not let commands "
  .. "write; the user can run `luaexec undo` in a terminal"

local COMMON = shape.record({ workspace = shape.name, meta = shape.table })

---@type table<"log"|"diff"|"undo", Shape>
history.PARAMS = {
  log = shape.extend(COMMON, { path = shape.name, limit = shape.count, before = shape.name }),
  diff = shape.extend(COMMON, { id = shape.name }),
  undo = shape.extend(COMMON, {
    id = shape.name,
    since = shape.name,
    dry_run = shape.boolean,
    approved = shape.boolean,
  }),
}
function history.PARAMS.undo.refine(params)
  return params.id and params.since and "takes an id or since, not both" or nil
end

---What the policy is shown.
---@param kind "history"|"undo"
---@param argv string[] as the command line would have it
---@param params table
---@return table
local function request_of(kind, argv, params)
  local request = { kind = kind, argv = tables.append({ "luaexec" }, argv) }
  request.workspace, request.meta, request.env = params.workspace, params.meta, params.env
  return request
end

---The history of a folder further up has much that this workspace's commands may not see.
---@param policy Policy
---@param request table
---@param look fun(context: Context, store: Store?): any
---@return any
local function with_store(policy, request, look)
  return pipeline.inspect(policy, request, nil, function(context)
    local ending = authorize.before(context.eval)
    if ending then
      fail("%s", ending.message or "the policy answers without showing the history")
    end
    local workspace = context.eval.request.workspace
    local store = stores.find(workspace)
    return look(context, store and store.workspace == workspace and store or nil)
  end)
end

---@param context Context
---@param plain table with `changes`
---@param most integer
---@return table
local function bounded(context, plain, most)
  plain.changes, plain.more_changes = abridge(plain.changes, most)
  return tables.overlay(redact.data(plain, context:secrets()), { id = plain.id })
end

---@param context Context
---@param store Store
---@param entry HistoryEntry
---@param changes KeptChange[]? as report.change_set() takes them
---@return ChangeSet
local function censored(context, store, entry, changes)
  local later = {}
  for index, other in ipairs(store:since(entry)) do
    later[index] = store:changes(other)
  end
  return censor.change_set(context, report.change_set(store, entry, changes), later)
end

---@param policy Policy
---@param params table checked
---@return { entries: table[], more: boolean }
function history.log(policy, params)
  return with_store(policy, request_of("history", { "log" }, params), function(context, store)
    local workspace, is_visible = context.eval.request.workspace, censor.sight(context)
    local limit, listed = params.limit or USUAL_LIMIT, core.json.list()
    local query = { before = params.before, limit = limit + 1 }
    query.path = params.path
      and (
        report.path_of(params.path, workspace, workspace)
        or fail("the path is outside the workspace")
      )
    function query.narrow(changes)
      return censor.visible(changes, is_visible)
    end
    for logged in store and report.read(store, query) or function() end do
      listed[#listed + 1] = bounded(context, report.plain(logged), MOST_IN_LOG)
    end
    local more = #listed > limit
    listed[limit + 1] = nil
    return { entries = listed, more = more }
  end)
end

---@param policy Policy
---@param params table checked
---@return table entry as log() has it, with its diff
function history.diff(policy, params)
  return with_store(policy, request_of("history", { "diff" }, params), function(context, store)
    local entry = store and (params.id and store:entry(params.id) or store:last_change())
      or fail("no request in the history of this workspace has changed anything")
    local set = censored(context, assert(store), entry)
    local shown =
      bounded(context, report.plain({ entry = entry, changes = set.changes }), results.MOST_CHANGES)
    preview.add_diff(shown, set)
    return shown
  end)
end

---@param context Context
---@param undoing Undoing
---@return boolean
local function is_within_reach(context, undoing)
  local view, is_visible = context:view(), censor.sight(context)
  local touched = tables.append(tables.copy(undoing.conflicts), undoing.left)
  for _, change in ipairs(undoing.changes) do
    touched[#touched + 1] = change.path
  end
  for _, path in ipairs(touched) do
    local real = paths.join(context.eval.request.workspace, path)
    if view and not (is_visible(path) and paths.holder(real, view.write)) then
      return false
    end
  end
  return true
end

---@param undoing Undoing
---@return string
local function reason_to_ask(undoing)
  local undone, names = undoing.undone, {}
  for index, change in ipairs(abridge(undoing.changes, 5)) do
    names[index] = text.printable(change.path)
  end
  local what = undone[2] and #undone .. " requests"
    or ("`%s`"):format(text.excerpt(undone[1].command))
  local count, more =
    text.count(#undoing.changes, "path"), #undoing.changes > #names and ", ..." or ""
  local reason = ("undoing %s would change %s: %s"):format(what, count, table.concat(names, ", "))
  return reason .. more .. (undoing.is_too_large and "; that is too large to undo in turn" or "")
end

---An undo, worked out before anybody is asked.
---@class PlannedUndo
---@field result Result what comes of it if nothing is changed
---@field floor? Verdict
---@field store? Store
---@field undoing? Undoing

---@param undoing Undoing
---@return Result
local function result_of(undoing)
  return tables.overlay(results.new("ok"), report.plain_undoing(undoing))
end

---@param context Context
---@param store Store?
---@param params table
---@return PlannedUndo
local function plan_undo(context, store, params)
  if not store then
    return { result = results.new("skipped", "this workspace has no history") }
  end
  local undoing = undo(store, { id = params.id, since = params.since, dry_run = true })
  if not is_within_reach(context, undoing) then
    local floor = { decision = "deny", reason = OUT_OF_REACH }
    return { result = results.new("denied", OUT_OF_REACH), floor = floor }
  end
  local plan = { result = bounded(context, result_of(undoing), results.MOST_CHANGES) }
  if undoing.status == "done" and params.dry_run then
    preview.add_diff(plan.result, censored(context, store, undoing.undone[1], undoing.changes))
  elseif undoing.status == "done" then
    plan.store, plan.undoing = store, undoing
    plan.floor =
      { decision = "ask", reason = redact.data(reason_to_ask(undoing), context:secrets()) }
  end
  return plan
end

---An approval is for what the question named, and later requests may have come since.
---@param context Context
---@param plan PlannedUndo
---@param is_since boolean
---@return Result
local function carry_out(context, plan, is_since)
  local store, asked = plan.store, plan.undoing
  if not (store and asked) then
    return tables.overlay(plan.result, { changes = core.json.list() })
  end
  local order = { [is_since and "since" or "id"] = asked.undone[1].id, dry_run = true }
  if is_since and not tables.equal(report.ids(undo(store, order)), report.ids(asked)) then
    return results.new(
      "failed",
      "nothing was undone: more requests have changed files since it was asked for"
    )
  end
  order.dry_run, order.own_id, order.cancelled = nil, context.id, context.scope.cancelled
  return result_of(undo(store, order))
end

---Never raises, as pipeline.run().
---@param policy Policy
---@param params table checked
---@param caller Caller
---@return Result
function history.undo(policy, params, caller)
  local argv = params.since and { "undo", "--since", params.since } or { "undo", params.id }
  local request = tables.overlay(request_of("undo", argv, params), { approved = params.approved })
  local is_planned, plan = pcall(with_store, policy, request, function(context, store)
    return plan_undo(context, store, params)
  end)
  plan = is_planned and plan or { result = results.new("error", tostring(plan)) }
  if params.dry_run then
    return plan.result
  end
  request.argv[3] = request.argv[3] or plan.undoing and plan.undoing.undone[1].id
  local function action(context)
    return carry_out(context, plan, params.since ~= nil)
  end
  local result =
    pipeline.run(policy, request, tables.overlay(caller, { action = action, floor = plan.floor }))
  result.undone = result.undone or plan.result.undone
  return result
end

return history
