-- Changes as a list for a person: one row for a folder that came, went or moved as a whole, and
-- one for git's bookkeeping.
local git_files = require "luaexec.workspace.git.files"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

-- Of one git folder. A fetch may bring thousands of refs.
local MOST_GIT_ROWS = 8

---@class Row
---@field change ShownChange
---@field files integer those below it that it stands for
---@field lost integer of those
---@field counts? table<string, integer> of those, by their change, if it sums up a git folder
---@field named? integer the rows that this git folder has besides

local summary = {}

---@param change ShownChange
---@param folders table<string, Row>
---@return Row? row that of a folder above it, which says the same
local function covering_row(change, folders)
  local row = folders[change.path:match("^(.*)/")]
  local above = row and row.change
  if not above then
    return nil
  elseif above.change == "modified" then -- it has become a folder, or is none any more
    return row
  elseif change.change ~= "renamed" then
    return above.change == change.change and row or nil
  end
  local is_intact = not change.is_edited and assert(change.old).mode == assert(change.new).mode
  return is_intact and change.from == (above.from or "") .. change.path:sub(#above.path + 1) and row
    or nil
end

---@param change ShownChange
---@param repositories table<string, Row>
---@param most integer of its files that may have rows of their own
---@return Row? row that sums it up, if it is git's own and not worth naming
local function git_row(change, repositories, most)
  local folder = git_files.folder(change.path)
  if not folder or folder == change.path then
    return nil
  end
  local whole = { path = folder, change = "modified", type = "directory" }
  local row = repositories[folder]
    or { change = whole, files = 0, lost = 0, counts = {}, named = 0 }
  local is_named = row.named < most
    and change.type ~= "directory"
    and not git_files.is_bookkeeping(change.path, folder)
  repositories[folder], row.named = row, row.named + (is_named and 1 or 0)
  return not is_named and row or nil
end

---@param change ShownChange
---@return boolean whether all that is below it has come or gone with it
local function takes_its_contents(change)
  local was, is = change.old and change.old.type, change.new and change.new.type
  return change.change ~= "modified" and change.type == "directory"
    or was ~= is and (was == "directory" or is == "directory")
end

---@param row Row
---@param change ShownChange
local function count_in(row, change)
  row.files, row.lost = row.files + 1, row.lost + (change.lost and 1 or 0)
  if row.counts then
    row.counts[change.change] = (row.counts[change.change] or 0) + 1
  end
end

---The project's own files come first.
---@param changes ShownChange[] each folder before what it holds
---@param is_brief boolean? one row does for all of a git folder
---@return Row[]
function summary.rows(changes, is_brief)
  local rows, of_git, folders, repositories = {}, {}, {}, {}
  for _, change in ipairs(changes) do
    local row = covering_row(change, folders)
      or git_row(change, repositories, is_brief and 0 or MOST_GIT_ROWS)
    if row and change.type ~= "directory" then
      count_in(row, change)
    elseif not row then
      row = { change = change, files = 0, lost = 0 }
      table.insert(git_files.folder(change.path) and of_git or rows, row)
    end
    folders[change.path] = not row.counts and takes_its_contents(change) and row or nil
    loop.share()
  end
  for _, folder in ipairs(tables.sorted_keys(repositories)) do
    of_git[#of_git + 1] = repositories[folder].files > 0 and repositories[folder] or nil
  end
  return tables.append(rows, of_git)
end

---@param counts table<string, integer>
---@return string
local function of_records(counts)
  local said = {}
  for _, change in ipairs({ "added", "modified", "deleted" }) do
    said[#said + 1] = counts[change] and ("%d %s"):format(counts[change], change)
  end
  return "git's own records: " .. table.concat(said, ", ")
end

---@param row Row
---@return string[]
local function remarks(row)
  local change, said = row.change, {}
  local old, new = change.old, change.new
  if old and new and old.type ~= new.type then
    said[1] = "was a " .. (old.type == "directory" and "folder" or old.type)
  elseif old and new and old.mode ~= new.mode then
    said[1] = ("mode %o, was %o"):format(new.mode, old.mode)
  end
  said[#said + 1] = change.is_edited and "and modified" or nil
  if row.counts then
    said[#said + 1] = of_records(row.counts)
  elseif row.files > 0 then
    said[#said + 1] = text.count(row.files, "file")
  end
  said[#said + 1] = row.lost > 0 and ("%d not kept"):format(row.lost) or nil
  said[#said + 1] = change.summed and "summed up" or nil
  said[#said + 1] = (change.lost or change.summed and change.change ~= "added") and "not kept"
    or nil
  return said
end

---@param row Row
---@param set ChangeSet? to say where links lead
---@return string
function summary.line(row, set)
  local change, said = row.change, table.concat(remarks(row), ", ")
  local slash = change.type == "directory" and "/" or ""
  local version = change.type == "link" and (change.new or change.old)
  local target = set and version and set.read(version, version.size)
  local name = (change.change == "renamed" and change.from .. slash .. " => " or "")
    .. (change.path .. slash)
    .. (target and " -> " .. target or "")
  name = text.printable(set and set.redact and set.redact(name) or name)
  return ("%-8s %s%s"):format(change.change, name, said ~= "" and " (" .. said .. ")" or "")
end

return summary
