-- Holds a policy's own code to its time and memory. Waiting and luaexec's own work are free.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"

local meter = {}

local SECONDS = 1
local MEBIBYTES = 64

-- For each MiB of output that a policy is given to read, it gets this much more of either.
local SECONDS_TO_READ, MEBIBYTES_TO_READ = 1 / 8, 4

local string_type = getmetatable("")

---@class Account
---@field budget core.Budget
---@field owner? any whom the code runs for
---@field strings table the string methods that the policy sees

---@type Account?
local running
local host_strings

---@param strings table
---@param owner any
---@return Account
function meter.account(strings, owner)
  return { budget = core.budget(SECONDS, MEBIBYTES << 20), strings = strings, owner = owner }
end

---@param account Account
---@param bytes integer of output
function meter.allow_for(account, bytes)
  account.budget:extend(bytes / (1 << 20) * SECONDS_TO_READ, bytes * MEBIBYTES_TO_READ)
end

---Starts charging `account`, or nobody, and returns who was charged before.
---@param account Account?
---@return Account?
function meter.switch(account)
  local before = running
  if account ~= before then
    host_strings = before and host_strings or string_type.__index
    string_type.__index = account and account.strings or host_strings
    running = account
    core.spend(account and account.budget)
  end
  return before
end

---@return Account?
function meter.running()
  return running
end

---@return boolean
function meter.breached()
  return running ~= nil and running.budget:breach() ~= nil
end

---@param before Account?
---@param ok boolean
---@param ... any
---@return ...
local function resume_charging(before, ok, ...)
  meter.switch(before)
  if not ok then
    error(..., 0)
  end
  return ...
end

---A function of luaexec's that costs the policy that calls it nothing.
---@generic F: function
---@param work F
---@return F
function meter.free(work)
  return function(...)
    local before = meter.switch(nil)
    return resume_charging(before, pcall(work, ...))
  end
end

---@param account Account
---@param where string
---@param before Account?
---@param ok boolean
---@param ... any
---@return ...
local function settle(account, where, before, ok, ...)
  meter.switch(before)
  local breach = account.budget:breach()
  if breach == "time" then
    fail("%s ran for more than %d s of the policy's own time, and was stopped", where, SECONDS)
  elseif breach == "memory" then
    fail("%s used more than the policy's %d MiB of memory, and was stopped", where, MEBIBYTES)
  elseif not ok then
    local problem = tostring((...))
    local has_place = problem:find("^[^\n]-:%d+: ") or problem:sub(1, #where + 1) == where .. ":"
    fail(has_place and problem or where .. ": " .. problem)
  end
  return ...
end

---Calls a policy's function. An error or a breach is raised with its place.
---@param account Account
---@param where string the file and the field
---@param code function
---@param ... any
---@return ...
function meter.call(account, where, code, ...)
  local before = meter.switch(account)
  return settle(account, where, before, pcall(code, ...))
end

return meter
