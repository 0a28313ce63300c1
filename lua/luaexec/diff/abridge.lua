-- Cuts a long list of changes down to those that say most: the nearest to the top, and git's last.
local core = require "luaexec.core"
local git_files = require "luaexec.workspace.git.files"
local loop = require "luaexec.base.loop"

local DEEPEST = 16

---@param path string
---@return integer
local function rank_of(path)
  local depth = math.min(select(2, path:gsub("/", "")), DEEPEST)
  return 1 + depth + (depth > 0 and git_files.folder(path) and DEEPEST or 0)
end

---@generic T: { path: string }
---@param changes T[]
---@param most integer
---@return T[] in their order
---@return integer? more how many were left out, if any were
return function(changes, most)
  if #changes <= most then
    return changes
  end
  local ranks, room, left, kept = {}, {}, most, core.json.list()
  for index, change in ipairs(changes) do
    ranks[index] = rank_of(change.path)
    room[ranks[index]] = (room[ranks[index]] or 0) + 1
    loop.share()
  end
  for rank = 1, 2 * DEEPEST + 1 do
    room[rank] = math.min(room[rank] or 0, left)
    left = left - room[rank]
  end
  for index, rank in ipairs(ranks) do
    kept[#kept + 1] = room[rank] > 0 and changes[index] or nil
    room[rank] = room[rank] - 1
  end
  return kept, #changes - most
end
