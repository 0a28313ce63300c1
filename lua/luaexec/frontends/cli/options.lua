-- Reads the command line's words.
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"

local policies = lazy "luaexec.api.policies"
local shapes = lazy "luaexec.policy.shapes"
local text = lazy "luaexec.base.text"

---@class Options
---@field request table the fields that the options set
---@field operands string[] from POLICY on
---@field json? boolean
---@field no_seeds? boolean
---@field dry_run? boolean
---@field own_exit_code? boolean
---@field asks_by? "hook"|"none"
---@field answers_succeed? boolean set for a hook's command, as are the Caller's next three
---@field prelude? string
---@field protect? string[]
---@field read? string[]
---@field guest? Guest the agent, under `wrap`
---@field help? boolean
---@field version? boolean

local options = {}

local SWITCHES = {
  ["--json"] = "json",
  ["--no-seed-commands"] = "no_seeds",
  ["--dry-run"] = "dry_run",
  ["--own-exit-code"] = "own_exit_code",
  ["--help"] = "help",
  ["-h"] = "help",
  ["--version"] = "version",
}
local REQUEST_SWITCHES =
  { ["--approve"] = "approved", ["--required"] = "required", ["--restart"] = "restart" }
local REQUEST_VALUES =
  { ["-C"] = "workspace", ["--cwd"] = "cwd", ["--timeout"] = "timeout", ["--kind"] = "kind" }
local REQUEST_PAIRS = { ["--env"] = "env", ["--set"] = "meta" }
local OTHER_VALUES = { ["--grant"] = true, ["--ask-by"] = true }

---@param name string
local function reject(name)
  local known = {}
  local groups = { SWITCHES, REQUEST_SWITCHES, REQUEST_VALUES, REQUEST_PAIRS, OTHER_VALUES }
  for _, group in ipairs(groups) do
    for option in pairs(group) do
      known[#known + 1] = option
    end
  end
  table.sort(known)
  local nearest, edits = text.nearest(name, known)
  local advice = edits <= 2 and ("did you mean %s?"):format(nearest) or "see --help"
  fail("%s is not an option; %s", text.printable(name), advice)
end

---@param value string
---@return string
local function checked_grant(value)
  local grant, problem = shapes.grant.accept(value)
  return grant or fail("--grant %s", problem or "takes write:PATH, read:PATH or connect:HOST:PORT")
end

---@param parsed table
---@param name string
---@param value string?
local function set_value(parsed, name, value)
  local request, field = parsed.request, REQUEST_PAIRS[name]
  if not value then
    fail("%s needs a value", name)
  elseif field then
    local key, given = value:match("^([^=]+)=(.*)$")
    request[field] = request[field] or {}
    request[field][key or fail("%s takes NAME=VALUE", name)] = given
  elseif name == "--grant" then
    request.grants = tables.append(request.grants or {}, { checked_grant(value) })
  elseif name == "--ask-by" then
    parsed.asks_by = (value == "hook" or value == "none") and value
      or fail("--ask-by takes hook or none")
  elseif name == "--timeout" and value == "none" then
    request.timeout = false
  elseif name == "--timeout" and not shape.duration.accept(value) then
    fail("--timeout takes a time, such as 30, 250ms or 2m, or none")
  else
    request[REQUEST_VALUES[name]] = value
  end
end

---@param words string[]
---@param is_one_command boolean?
---@return Options
function options.parse(words, is_one_command)
  local at = 1
  ---@type table<string, any>
  local parsed = { request = {} }
  while words[at] and words[at]:find("^%-.") and words[at] ~= "--" do
    local word = words[at]
    local name, value = word:match("^(%-%-[^=]+)=(.*)$")
    if SWITCHES[word] then
      parsed[SWITCHES[word]] = true
    elseif REQUEST_SWITCHES[word] then
      parsed.request[REQUEST_SWITCHES[word]] = true
    elseif
      REQUEST_VALUES[name or word]
      or REQUEST_PAIRS[name or word]
      or OTHER_VALUES[name or word]
    then
      at = at + (name and 0 or 1)
      set_value(parsed, name or word, value or words[at])
    else
      reject(name or word)
    end
    at = at + 1
  end
  if parsed.dry_run and not is_one_command then
    fail("--dry-run is for a single command; here, set sandbox.transaction in the policy")
  end
  parsed.operands = table.move(words, words[at] == "--" and at + 1 or at, #words, 1, {})
  return parsed
end

---@param parsed Options
---@return Policy
function options.policy(parsed)
  local name = parsed.operands[1] or fail("usage: luaexec [OPTIONS] POLICY COMMAND...; see --help")
  return policies.load(name)
end

---@param policy Policy
---@return boolean
local function may_have_template(policy)
  for index = #policy.layers, 1, -1 do
    local shell = policy.layers[index].values.shell
    if shell ~= nil then
      return type(shell) == "table" or type(shell) == "function"
    end
  end
  return false
end

---The request that the words after POLICY make.
---@param parsed Options
---@param policy Policy
---@return table
function options.request(parsed, policy)
  local request, words = parsed.request, table.move(parsed.operands, 2, #parsed.operands, 1, {})
  if words[1] == "--" then
    request.argv = table.move(words, 2, #words, 1, {})
  elseif words[1] == "-c" then
    request.command = #words == 2 and words[2] or fail("-c takes one word: quote the command line")
  elseif words[1] and words[1]:find("^%-%-?%a[%w-]*%f[=\0]") then
    fail("%s stands after the policy; options go before it", words[1])
  elseif #words > 1 then
    request.argv = words
  elseif words[1] or may_have_template(policy) then
    request.command = words[1] or io.stdin:read("a")
  elseif policy.layers[#policy.layers].values.wrap then
    fail("there is no command; to start that agent, run `luaexec wrap %s`", parsed.operands[1])
  else
    fail("there is no command; usage: luaexec [OPTIONS] POLICY COMMAND...")
  end
  return request
end

return options
