-- Without mounts, a program that ignores TMPDIR has only the host's /tmp. It may make new names
-- there and change what it has made, until the command ends.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local files = core.files

-- What tools look for in every folder above a project, or trust for being the user's own.
local FOUND_BY_OTHERS = {
  "^%.",
  "^node_modules$",
  "^HEAD$",
  "^conftest%.py$",
  "^go%.[mw]o",
  "^package%.json$",
  "^[%w-]+%.toml$",
  "^%u+%.md$",
  "%.config%.%a*[jt]s$",
  "^tmux%-",
  "^luaexec%-",
}

local MAKES = tables.set("write mkdir link move_in")

local MOVED = "what the command made in /tmp, such as %s, is now in $TMPDIR; without user "
  .. "namespaces only that lasts"

---@class TmpClaims
---@field box Sandbox
---@field inodes table<string, integer|true> by path; true while it is being made
local Claims = {}
Claims.__index = Claims

---@param path string
---@return string? top the entry of /tmp that it lies in
local function top_of(path)
  return path:match("^/tmp/[^/]+")
end

---@param top string
---@return boolean
local function is_found_by_others(top)
  for _, pattern in ipairs(FOUND_BY_OTHERS) do
    if top:sub(#"/tmp/" + 1):find(pattern) then
      return true
    end
  end
  return false
end

---@param call HeldCall
---@return boolean
function Claims:permits(call)
  local top = top_of(call.path)
  if not top then
    return call.op == "unnamed" and call.path == "/tmp"
  end
  local status = files.stat(top)
  if status then
    return self.inodes[top] == status.inode
  end
  self.inodes[top] = MAKES[call.op] and not is_found_by_others(top) or nil
  return self.inodes[top] == true
end

---After a change that was permitted. A rename moves two names.
---@param path string
function Claims:update(path)
  local top = top_of(path)
  for claimed, inode in pairs(self.inodes) do
    local status = (claimed == top or inode == true) and files.stat(claimed)
    local is_own = status and claimed == top and status.uid == core.identity()
    if claimed == top or inode == true then
      self.inodes[claimed] = is_own and assert(status).inode or nil
    end
  end
end

---@return string? hint
function Claims:release()
  local lasts, moved = self.box.view.tmp == "workspace", nil
  for _, path in ipairs(tables.sorted_keys(self.inodes)) do
    local status = files.stat(path)
    local is_own = status and status.inode == self.inodes[path]
    local is_empty = status
      and status.type == "directory"
      and not next(files.list(path) or { true })
    if is_own and lasts and not is_empty then
      local kept = self.box.tmp .. path:sub(#"/tmp" + 1)
      pcall(disk.remove_tree, kept)
      moved = pcall(disk.move, path, kept) and (moved or path) or moved
    elseif is_own then
      pcall(disk.remove_tree, path)
    end
  end
  return moved and MOVED:format(text.printable(moved))
end

---@param box Sandbox
---@return TmpClaims
return function(box)
  return setmetatable({ box = box, inodes = {} }, Claims)
end
