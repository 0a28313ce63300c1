-- Makes one request's kept files fit into a room. The entries of a folder have equal claims, and
-- what a light one leaves goes to the others, so a large `build` never crowds out `src`.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"

---A path, and all that is kept at it and below it.
---@class Claim
---@field name string
---@field bytes integer
---@field kept? string the path of a kept file
---@field parts table<string, Claim>

local shed = {}

local BLOCK = 4096

-- A larger file may be sparse, and is worth a look.
local SURELY_DENSE = 256 << 10

---@param held Version one that is kept
---@return integer bytes that it takes on the disk
function shed.cost(held)
  if held.size <= SURELY_DENSE then
    return held.size + -held.size % BLOCK
  end
  local status = core.files.stat(held.kept)
  return status and status.blocks * 512 or 0
end

---@param changes KeptChange[]
---@return table<string, integer> by the path of each kept file
---@return integer sum
local function costs_of(changes)
  local costs, sum = {}, 0
  for _, change in ipairs(changes) do
    local old = change.old
    if old and old.kept and not costs[old.kept] then
      costs[old.kept] = shed.cost(old)
      sum = sum + costs[old.kept]
    end
  end
  return costs, sum
end

---@param changes KeptChange[]
---@param costs table<string, integer> which is emptied: a file with several names claims once
---@return Claim
local function claims_of(changes, costs)
  local root = { name = "", bytes = 0, parts = {} }
  for _, change in ipairs(changes) do
    local kept = change.old and change.old.kept
    if kept and costs[kept] then
      local claim = root
      for name in change.path:gmatch("[^/]+") do
        claim.parts[name] = claim.parts[name] or { name = name, bytes = 0, parts = {} }
        claim = claim.parts[name]
        claim.bytes = claim.bytes + costs[kept]
      end
      claim.kept, costs[kept] = kept, nil
    end
    loop.share()
  end
  return root
end

---@param folder Claim
---@return Claim[]
local function lightest_first(folder)
  local parts = {}
  for _, part in pairs(folder.parts) do
    parts[#parts + 1] = part
  end
  table.sort(parts, function(a, b)
    return a.bytes < b.bytes or a.bytes == b.bytes and a.name < b.name
  end)
  return parts
end

---@param folder Claim
---@param room integer
---@param dropped table<string, true> gets the kept files that do not fit
---@return integer used
local function share_out(folder, room, dropped)
  local parts, used = lightest_first(folder), 0
  for index, part in ipairs(parts) do
    local left = room - used
    if part.kept and part.bytes > left then
      dropped[part.kept] = true
    elseif part.kept then -- a part of a file is of no use, so it may take more than its share
      used = used + part.bytes
    else
      used = used + share_out(part, left // (#parts - index + 1), dropped)
    end
    loop.share()
  end
  return used
end

---Marks what does not fit as lost. It removes no file.
---@param changes KeptChange[]
---@param room integer
function shed.fit(changes, room)
  local costs, sum = costs_of(changes)
  if sum <= room then
    return
  end
  local dropped = {}
  share_out(claims_of(changes, costs), room, dropped)
  for _, change in ipairs(changes) do
    change.lost = change.lost or change.old and dropped[change.old.kept]
  end
  for _, change in ipairs(changes) do -- only now, since names may share a version
    if change.old and dropped[change.old.kept] then
      change.old.kept = nil
    end
  end
end

return shed
