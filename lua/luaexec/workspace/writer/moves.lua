-- Moves that never overwrite. Each returns what files.rename() does.
--
-- NFS and some FUSE file systems lack the kernel's one-step forms, and get them in several steps.
local core = require "luaexec.core"
local storage = require "luaexec.storage"

local files = core.files

local moves = {}

---@param slot string
---@return string
local function spare_for(slot)
  return slot .. "-spare"
end

---@param from string
---@param to string where nothing may be
---@return true?, string?, integer?
function moves.move(from, to)
  local moved, problem, errno = files.rename(from, to, "new")
  if errno ~= core.EINVAL then
    return moved, problem, errno
  elseif files.type(to) then
    return nil, to .. " exists", core.EEXIST
  end
  return files.rename(from, to)
end

---@param slot string
---@param path string
---@return true?, string?, integer?
local function exchange_in_steps(slot, path)
  local spare = spare_for(slot)
  local stays = files.type(slot) ~= "directory" and storage.make_hard_link(path, spare)
  local done, problem, errno = stays or nil, nil, nil
  if not stays then
    done, problem, errno = files.rename(path, spare)
  end
  if done then
    done, problem, errno = files.rename(slot, path)
  end
  moves.settle(slot, path)
  return done, problem, errno
end

---@param slot string in a stage
---@param path string
---@return true?, string?, integer?
function moves.exchange(slot, path)
  local done, problem, errno = files.rename(slot, path, "exchange")
  if errno == core.EINVAL then
    return exchange_in_steps(slot, path)
  end
  return done, problem, errno
end

---Ends an exchange in several steps, wherever it has stopped.
---@param slot string
---@param path string
function moves.settle(slot, path)
  local spare = spare_for(slot)
  if not files.type(spare) then
    return
  elseif not files.type(slot) then
    assert(files.rename(spare, slot))
  elseif not files.type(path) then
    assert(files.rename(spare, path))
  else
    files.remove(spare)
  end
end

---Another owner's folder cannot be moved, but an empty one can be replaced by one's own.
---@param slot string
---@param path string
---@return boolean replaced
function moves.adopt_empty_folder(slot, path)
  local own = spare_for(slot)
  local replaced = files.type(path) == "directory"
    and files.make_folder(own)
    and files.rename(own, path)
  files.remove(own)
  return replaced == true
end

return moves
