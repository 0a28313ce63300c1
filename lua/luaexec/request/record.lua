-- A request's record for the audit log, with no secret in it.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local redact = require "luaexec.request.redact"
local units = require "luaexec.base.units"

local abridge = lazy "luaexec.diff.abridge"
local grants = lazy "luaexec.request.grants"
local new_journal = lazy "luaexec.net.journal"

local FORMAT_VERSION = 1

local MOST_PATHS = 100

---@param source table?
---@param fields string
---@return table?
local function pick(source, fields)
  local picked = {}
  for field in fields:gmatch("%S+") do
    picked[field] = source and source[field]
  end
  return source and picked
end

---@param verdict Verdict?
---@return table? rule the one that decided
local function deciding_rule(verdict)
  for _, command in ipairs(verdict and verdict.commands or {}) do
    if command.rule and command.decision == assert(verdict).decision then
      return command.rule
    end
  end
end

---@param context Context
---@return table[]? what went through the allow-list's proxy
local function connections(context)
  local all
  for _, event in ipairs(context:events_of("connect")) do
    all = all or new_journal()
    all:add(event.connection)
  end
  return all and all.connections
end

---@param context Context
---@return KeyUse[]?
local function keys_used(context)
  local uses = {}
  for index, event in ipairs(context:events_of("key")) do
    uses[index] = event.use
  end
  return uses[1] and uses
end

---@param context Context
---@return CredentialUse[]?
local function credential_uses(context)
  local all
  for _, event in ipairs(context:events_of("lent")) do
    all = all or new_journal()
    all:add_use(event.loan)
  end
  return all and all.uses
end

---@param context Context
---@return string[]? the grants that were in force, by their real paths
local function granted(context)
  local subjects = {}
  for index, grant in ipairs(context.grants and grants.in_force(context) or {}) do
    subjects[index] = grant.subject
  end
  return subjects[1] and subjects
end

---The network of the request's own command, or the host's if any of its runs had that.
---@param context Context
---@return table|boolean|nil
local function network(context)
  local had
  for _, event in ipairs(context:events_of("started")) do
    local sandbox = assert(event.process).spec.sandbox
    if event.is_command and had ~= true then
      had = not sandbox or sandbox.network or had or false
    end
  end
  return type(had) == "table" and pick(had, "allow host_ports publish") or had
end

---@param context Context
---@param result Result
---@return Change[]? changes
---@return Ending|{ status: string }? ending none if they were discarded
local function all_changes(context, result)
  local reviewed, patched =
    context:events_of("reviewed")[1], table.remove(context:events_of("committed"))
  if context.transaction then
    return result.changes, reviewed and assert(reviewed.review).ending
  elseif patched then
    return patched.changes, patched.ending
  end
  return result.changes, { status = "done" }
end

---@param context Context
---@param result Result
---@return table?
local function changes(context, result)
  local all, ending = all_changes(context, result)
  if not all then
    return nil
  end
  local listed, more = abridge(all, MOST_PATHS)
  local record = { paths = core.json.list(), more = more, undoable = result.undoable }
  record.landed = ending ~= nil and ending.status == "done"
  record.in_part = ending and ending.is_partial or nil
  for index, change in ipairs(listed) do
    record.paths[index] = pick(change, "path change summed lost")
  end
  return record
end

---@param context Context
---@param result Result
---@return table
local function record_of(context, result)
  local request = [[command argv kind workspace cwd env tty timeout approved required restart meta
    paths session grants]]
  local outcome = [[status message exit_code signal limit duration_ms usage stdout_bytes
    stderr_bytes redactions tampered background]]
  local record = {
    v = FORMAT_VERSION,
    time = units.timestamp(context.came),
    policy = context.eval.policy.name,
    continues = context.continues,
    request = pick(context.eval.request, request),
    verdict = pick(context.verdict, "decision reason"),
    rule = deciding_rule(context.verdict),
    sandbox = result.sandbox,
    result = pick(result, outcome),
    connections = connections(context),
    keys = keys_used(context),
    credentials = credential_uses(context),
    granted = granted(context),
    network = network(context),
    changes = changes(context, result),
    answers = context.consent and context.consent.given[1] and context.consent.given,
  }
  record.request.dry_run = context.caller.dry_run or nil
  record.result.blocked = result.blocked[1] and result.blocked
  local withheld = context:events_of("withheld")[1] -- the log holds no output
  record.result.message = withheld and withheld.status == result.status and withheld.text
    or result.message
  return record
end

---A command can call any text a secret, which must not cost the record what luaexec itself knows.
---@param context Context
---@param record table
---@return table
local function redacted(context, record)
  local shown, of_variables = redact.data(record, redact.secrets_of(context)), context:secrets()
  shown.time, shown.sandbox, shown.result.status = record.time, record.sandbox, record.result.status
  shown.policy = redact.data(record.policy, of_variables)
  shown.request.workspace = redact.data(record.request.workspace, of_variables)
  return shown
end

---@param context Context
---@param result Result
---@param is_over boolean? the request is. Only then can a password be told from other input
---@return table
return function(context, result, is_over)
  local record, transcript = record_of(context, result), is_over and context.caller.transcript
  record.request.chars = transcript and transcript:settled(context.eval.request.chars or "") or nil
  return redacted(context, record)
end
