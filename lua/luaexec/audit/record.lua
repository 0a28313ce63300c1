-- A request's line in the audit log: JSON, with no secret in it.
local core = require "luaexec.core"
local redact = require "luaexec.pipeline.redact"

local FORMAT_VERSION = 1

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

---@param case Case
---@return table[]? what went through the allow-list's proxy
local function connections(case)
  local all
  for _, process in ipairs(case.job.processes) do
    local proxy = process.box and process.box.proxy
    for _, record in ipairs(proxy and proxy.connections or {}) do
      all = all or require "luaexec.proxy.journal"()
      all:add(record)
    end
  end
  return all and all.connections
end

---@param nanoseconds integer
---@return string
local function timestamp(nanoseconds)
  local time = nanoseconds // 1000000
  return ("%s.%03dZ"):format(os.date("!%Y-%m-%dT%H:%M:%S", time // 1000), time % 1000)
end

---@param case Case
---@param result Result
---@return table
local function record_of(case, result)
  local request = [[command argv kind workspace cwd env tty timeout approved required restart meta
    paths session]]
  local outcome = [[status message exit_code signal limit duration_ms usage stdout_bytes
    stderr_bytes redactions tampered]]
  local record = {
    v = FORMAT_VERSION,
    time = timestamp(case.came),
    policy = case.policy.name,
    request = pick(case.request, request),
    verdict = pick(case.verdict, "decision reason"),
    rule = deciding_rule(case.verdict),
    sandbox = result.sandbox,
    result = pick(result, outcome),
    connections = connections(case),
  }
  -- A failed seed's message goes on to quote its output, and the log holds no output.
  record.result.message = result.message and result.message:gsub("; its output was:\n.*", "")
  return record
end

---A command can call any text a secret, which must not cost the record what luaexec itself knows.
---@param case Case
---@param record table
---@return table
local function redacted(case, record)
  local shown, of_variables = redact.data(record, redact.secrets_of(case)), case:secrets()
  shown.time, shown.sandbox, shown.result.status = record.time, record.sandbox, record.result.status
  shown.policy = redact.data(record.policy, of_variables)
  shown.request.workspace = redact.data(record.request.workspace, of_variables)
  return shown
end

---@param id string
---@param case Case
---@param result Result
---@return string
return function(id, case, result)
  local record = redacted(case, record_of(case, result))
  record.id = id
  return core.json.encode(record) .. "\n"
end
