-- A dry run for a host, whose result has the diff.
local censor = require "luaexec.request.censor"
local diff = require "luaexec.diff"
local pipeline = require "luaexec.request"
local tables = require "luaexec.base.tables"

local preview = {}

local LONGEST_DIFF = 1 << 20

---@param result { diff: string?, diff_truncated: boolean? } gets it, after any that it has
---@param set ChangeSet
function preview.add_diff(result, set)
  local text, is_cut = diff.text(set, LONGEST_DIFF - #(result.diff or ""))
  result.diff, result.diff_truncated = (result.diff or "") .. text, result.diff_truncated or is_cut
end

---@param event Event of the type "reviewed"
---@return ChangeSet
function preview.change_set(event)
  return censor.change_set(assert(event.context), assert(event.review):change_set())
end

---As pipeline.run().
---@param policy Policy
---@param fields table
---@param caller Caller
---@return Result
function preview.run(policy, fields, caller)
  local shown = { diff = "", diff_truncated = false }
  local function on_event(event)
    if event.type == "reviewed" then
      preview.add_diff(shown, preview.change_set(event))
    end
    return caller.on_event and caller.on_event(event)
  end
  local dry = tables.overlay(caller, { dry_run = true, on_event = on_event })
  return tables.overlay(pipeline.run(policy, fields, dry), shown)
end

return preview
