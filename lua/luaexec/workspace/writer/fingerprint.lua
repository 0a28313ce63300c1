-- Numbers that tell whether somebody has changed a file, a tree or a folder's list of names.
local core = require "luaexec.core"
local storage = require "luaexec.storage"

local files = core.files

local fingerprint = {}

---@param hash integer
---@param value integer
---@return integer
local function mix(hash, value)
  hash = (hash ~ value) * 0x9e3779b97f4a7c15
  return hash ~ hash >> 29
end

---It survives a move, for which a folder may have to be given another mode.
---@param path string
---@param visit fun(path: string, status: core.Stat)? called for everything in the tree
---@return integer? fingerprint nil if nothing is there
---@return integer count of the entries in the tree
function fingerprint.of(path, visit)
  local status = files.stat(path)
  if not status then
    return nil, 0
  elseif visit then
    visit(path, status)
  end
  local hash, count = mix(mix(1, status.inode), status.modified), 1
  if status.type ~= "directory" then
    return mix(mix(hash, status.size), status.mode), count
  end
  for name in pairs(files.list(path) or {}) do
    local inner, more = fingerprint.of(path .. "/" .. name, visit)
    hash, count = hash + (inner or 0), count + more
  end
  return hash, count
end

---Differs once an entry has been added, removed, renamed or replaced.
---@param folder string
---@param ignored table<string, true>? names
---@return integer? fingerprint nil if the folder cannot be read
function fingerprint.of_names(folder, ignored)
  local inodes, sum = storage.list_inodes(folder), 0
  for name, hash in pairs(inodes or {}) do
    for index = 1, #name do
      hash = mix(hash, name:byte(index))
    end
    sum = ignored and ignored[name] and sum or sum + hash
  end
  return inodes and sum
end

return fingerprint
