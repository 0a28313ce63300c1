-- Shows what a request has changed, or would: a list, and then a patch.
local git_files = require "luaexec.workspace.git.files"
local loop = require "luaexec.base.loop"
local show_patch = require "luaexec.diff.patch"
local summary = require "luaexec.diff.summary"
local with_renames = require "luaexec.diff.renames"

---@alias Style "added"|"modified"|"deleted"|"renamed"|"header"|"hunk"|"context"|"old"|"new"|"note"

---Gets a line without its newline. It may hold any bytes of a file, and may raise to end the diff.
---@alias ShowLine fun(style: Style, line: string): any

---@class ChangeSet
---@field changes KeptChange[] sorted by path
---@field read fun(version: Version, limit: integer): string?
---@field redact? fun(text: string): string

local diff = {}

---@param set ChangeSet
---@param show ShowLine
function diff.show(set, show)
  local changes, is_named = with_renames(set.changes, set.read), {}
  for _, row in ipairs(summary.rows(changes)) do
    show(row.change.change, summary.line(row, set))
    is_named[row.change] = true
  end
  local is_first = true
  local function show_apart(style, line)
    if is_first then
      is_first = false
      show("context", "")
    end
    show(style, line)
  end
  for _, of_git in ipairs({ false, true }) do
    for _, change in ipairs(changes) do
      loop.share()
      local is_git = git_files.folder(change.path) ~= nil
      if is_git == of_git and not change.summed and (is_named[change] or not is_git) then
        show_patch(change, set, show_apart)
      end
    end
  end
end

---A patch that is too long ends between two files, so that what there is of it still applies.
---@param set ChangeSet
---@param limit integer bytes
---@return string
---@return boolean is_cut
function diff.text(set, limit)
  local lines, size, whole, full = {}, 0, 0, {}
  local is_done, problem = pcall(diff.show, set, function(style, line)
    local is_inside = style == "hunk"
      or style == "context"
      or style == "old"
      or style == "new"
      or style == "header" and not line:find("^diff ")
    whole, size = is_inside and whole or #lines, size + #line + 1
    lines[#lines + 1] = size <= limit and line .. "\n" or error(full)
  end)
  if not is_done and problem ~= full then
    error(problem, 0)
  end
  return table.concat(lines, "", 1, is_done and #lines or whole), not is_done
end

return diff
