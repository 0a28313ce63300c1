-- Ends a commit whose worker was killed, or that a power cut stopped. It runs in a worker.
local conclude = require "luaexec.workspace.writer.conclude"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local journal = require "luaexec.workspace.writer.journal"
local lazy = require "luaexec.base.lazy"
local notes = require "luaexec.workspace.writer.notes"
local paths = require "luaexec.base.paths"

local first_journal = lazy "luaexec.workspace.writer.first_journal"

local UNTOUCHED = "the workspace may hold part of an interrupted commit, "
  .. "which the next request that may write there will end"

---Outside the workspace, the right to write all of the workspace will do.
---@param record Journal|FirstJournal
---@param workspace string
---@param trees string[] those that the request may write
---@return boolean
local function may_end(record, workspace, trees)
  local is_first = record.version == 1
  local lists = is_first and { record.moves, record.finishes, record.restores } or { record.steps }
  for index, stage in ipairs(record.stages) do
    lists[#lists + 1] = (is_first or index > 1) and { { path = stage } } or nil
  end
  local is_permitted = paths.holder(workspace, trees) ~= nil
  for _, list in ipairs(lists) do
    for _, item in ipairs(list) do
      if paths.holder(item.path, trees) then
        is_permitted = true
      elseif paths.within(item.path, workspace) then
        return false
      end
    end
  end
  return is_permitted
end

---@param state string
---@param record Journal|FirstJournal
---@return "finished"|"undone"|"abandoned"
---@return Conclusion
local function end_commit(state, record)
  if record.version == 1 then
    return first_journal(state, record --[[@as FirstJournal]])
  end
  ---@cast record Journal
  local is_done = core.files.type(record.mark) ~= nil
  local conclusion = conclude.run(state, record, is_done)
  core.files.remove(record.mark)
  return is_done and "finished" or "undone", conclusion
end

---@param state string the workspace's folder in the state
---@param workspace string
---@param trees string[] those that the request may write
---@return { notes: string[], is_partial: boolean? }
return function(state, workspace, trees)
  local record = journal.read(state)
  if not record or record.notes then
    journal.remove(state)
    return { notes = record and record.notes or {} }
  elseif not may_end(record, workspace, trees) then
    return { notes = { UNTOUCHED }, is_partial = true }
  end
  local ended, verb, conclusion = pcall(end_commit, state, record)
  if not ended then
    fail("an interrupted commit cannot be ended yet: %s", verb)
  end
  return {
    notes = notes.interrupted(verb, conclusion, workspace),
    is_partial = #conclusion.left > 0,
  }
end
