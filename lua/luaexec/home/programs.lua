-- Opens the programs on PATH, with the installations that they belong to.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local files = core.files

-- Of a prefix that is not known to be an installation and no more. A login often lies beside them.
local PARTS = { "bin", "sbin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg" }

local PROGRAM_FOLDERS = tables.set("bin sbin shims condabin")

-- These are large, and packages put no links to a home in them.
local PACKAGED = { "/usr/bin", "/usr/sbin", "/bin", "/sbin", "/nix", "/mnt" }

local EXECUTABLE = tonumber("111", 8)

---@class ProgramSearch
---@field access Access
---@field signs string[] files that show a folder to be an installation
---@field seen table<string, true> prefixes
local Search = {}
Search.__index = Search

---@param prefix string
---@return boolean
function Search:is_installation(prefix)
  for _, sign in ipairs(self.signs) do
    if files.type(prefix .. "/" .. sign) then
      return true
    end
  end
  return false
end

---@param folder string real, with a program in it
function Search:open_installation(folder)
  local access = self.access
  local prefix = folder:match("^.-/node_modules%f[/\0]") -- a package needs those beside it
  if prefix then
    access:open(prefix)
    return
  end
  prefix = PROGRAM_FOLDERS[folder:match("[^/]*$")] and paths.parent(folder) or folder
  if self.seen[prefix] or not access:barrier(prefix) then
    return
  end
  self.seen[prefix] = true
  if access:is_too_wide(prefix) then
    access:open(prefix .. "/lib")
    access:open(prefix .. "/include")
    access:open(prefix .. "/libexec")
  elseif self:is_installation(prefix) then
    access:open(prefix)
  else
    for _, part in ipairs(PARTS) do
      access:open(prefix .. "/" .. part)
    end
  end
end

---@param link string
function Search:follow_link(link)
  local source = files.read_link(link) or ""
  local program = source:find("/", 1, true) and self.access:follow(link)
  local status = program and self.access:barrier(program) and files.stat(program)
  if program and status and status.type == "file" and status.mode & EXECUTABLE ~= 0 then
    self:open_installation(paths.parent(program))
    self.access:open(program)
  end
end

---@param written string a folder of programs
function Search:add(written)
  local access = self.access
  local folder, type = access:follow(written)
  if not folder or type ~= "directory" or self.seen[folder .. "/"] then
    return
  elseif paths.holder(folder, PACKAGED) and not access:barrier(folder) then
    return
  elseif paths.holder(folder, access.untrusted) then
    return
  end
  self.seen[folder .. "/"] = true
  self:open_installation(folder)
  local entries = files.list(folder) or {}
  if access:open(folder) then
    access:close_dotenv(folder, entries)
  end
  for name, kind in pairs(entries) do
    if kind == "link" or kind == "unknown" then
      self:follow_link(folder .. "/" .. name)
    end
  end
end

---@param access Access
---@param places Places
---@param hooks string[] more folders of programs
return function(access, places, hooks)
  local search = setmetatable({ access = access, signs = {}, seen = {} }, Search)
  for _, tool in pairs(places.tools) do
    tables.append(search.signs, tool.installations)
  end
  for _, folder in ipairs(tables.append(places:all("programs"), hooks)) do
    search:add(folder)
  end
end
