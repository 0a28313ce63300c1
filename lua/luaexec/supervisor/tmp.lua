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

local MOVED = "without user namespaces only $TMPDIR lasts, so what the command made in /tmp has "
  .. "moved there; %s is now $TMPDIR/%s"

---@class TmpClaims
---@field box Sandbox
---@field inodes table<string, integer|true> by path; true while it is being made
---@field touched string[] those that the call in hand may change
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

---@param top string
---@param status core.Stat?
---@return boolean
function Claims:owns(top, status)
  local claim = self.inodes[top]
  return status ~= nil and (claim == status.inode or claim == true and status.type == "socket")
end

---@param call HeldCall
---@return boolean
function Claims:permits(call)
  local top = top_of(call.path)
  if not top then
    return call.op == "unnamed" and call.path == "/tmp"
  end
  local status = files.stat(top)
  if not status then
    self.inodes[top] = MAKES[call.op] and not is_found_by_others(top) or nil
  end
  local is_own = self:owns(top, status) or not status and self.inodes[top] == true
  self.touched[#self.touched + 1] = is_own and top or nil
  return is_own
end

---After a change that was permitted.
function Claims:update()
  for _, top in ipairs(self.touched) do
    local status = files.stat(top)
    if status then
      self.inodes[top] = status.uid == core.identity() and status.inode or nil
    elseif self.inodes[top] ~= true then -- a socket may be bound only after this
      self.inodes[top] = nil
    end
  end
  self.touched = {}
end

---Nothing that is there already is replaced.
---@param path string
---@param folder string
---@return string? hint
local function keep(path, folder)
  local wanted = path:sub(#"/tmp/" + 1)
  local name, count = wanted, 1
  while files.type(folder .. "/" .. name) do
    name, count = ("%s.%d"):format(wanted, count + 1), count + 1
  end
  return pcall(disk.move, path, folder .. "/" .. name) and text.printable(MOVED:format(path, name))
    or nil
end

---@return string? hint
function Claims:release()
  local lasts, hint = self.box.view.tmp == "workspace", nil
  for _, path in ipairs(tables.sorted_keys(self.inodes)) do
    local status = files.stat(path)
    local is_empty = status
      and status.type == "directory"
      and not next(files.list(path) or { true })
    if self:owns(path, status) and lasts and not is_empty then
      hint = keep(path, self.box.tmp) or hint
    elseif self:owns(path, status) then
      pcall(disk.remove_tree, path)
    end
  end
  return hint
end

---@param box Sandbox
---@return TmpClaims
return function(box)
  return setmetatable({ box = box, inodes = {}, touched = {} }, Claims)
end
