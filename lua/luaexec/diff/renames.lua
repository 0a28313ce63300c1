-- Makes one change of a file that was deleted in one place and added in another.
local git_files = require "luaexec.diff.git_files"
local loop = require "luaexec.base.loop"
local tables = require "luaexec.base.tables"

---A change whose `change` may be "renamed". It then has `from`, and `old` is what was there.
---@class ShownChange
---@field path string
---@field change "added"|"modified"|"deleted"|"renamed"
---@field type string
---@field old? Version
---@field new? Version
---@field from? string
---@field summed? boolean
---@field lost? boolean

---@alias ByPath table<string, KeptChange>

---Pairs two paths, and then the folders above them for as long as those came and went too.
---@param from string?
---@param to string?
---@param by_path ByPath
---@param moves table<string, string> both ways
local function pair(from, to, by_path, moves)
  local gone, come = by_path[from], by_path[to]
  if not (from and to and gone and come) or moves[from] or moves[to] then
    return
  elseif gone.change == "deleted" and come.change == "added" and gone.type == come.type then
    moves[from], moves[to] = to, from
    if from:match("[^/]*$") == to:match("[^/]*$") then
      pair(from:match("^(.*)/"), to:match("^(.*)/"), by_path, moves)
    end
  end
end

---@param changes KeptChange[]
---@return ShownChange[]
return function(changes)
  local by_path, moves, shown = {}, {}, {}
  for _, change in ipairs(changes) do
    by_path[change.path] = not git_files.folder(change.path) and change or nil
    loop.share()
  end
  for _, change in ipairs(changes) do
    pair(change.from, change.path, by_path, moves)
  end
  for _, change in ipairs(changes) do
    local source = by_path[moves[change.path]]
    if not source then
      shown[#shown + 1] = change
    elseif change.change == "added" then
      local renamed = { change = "renamed", from = source.path, old = source.old }
      renamed.lost = source.lost
      shown[#shown + 1] = tables.overlay(change, renamed)
    end
  end
  return shown
end
