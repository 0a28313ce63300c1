-- The hosts and logins that a request's commands need. It is plain data and holds no secret, so it
-- can be kept from a question until its answer.
local address = require "luaexec.net.address"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"
local url = require "luaexec.logins.url"

-- A person has to read them. Others are asked about when they are connected to.
local MOST_HOSTS, MOST_LOGINS = 24, 64

local EVERY = "every repository there"

---@class Login
---@field kind "git"|"gh"|"registry"
---@field place string HOST:PORT
---@field url? string a remote's, without a login
---@field user? string
---@field tool? string whose registry it is
---@field folder? string the repository's
---@field may_write? boolean

---What the logins at one place are for.
---@class Purposes
---@field fetch? string[] repositories
---@field push? string[]
---@field read? true of a registry or an API
---@field publish? true

---@class Needs
---@field allow string[] patterns
---@field internal string[] those of them that may lead to a private or loopback address
---@field host_ports integer[]
---@field fetch string[] ssh remotes
---@field push string[]
---@field logins Login[]
---@field purposes table<string, Purposes> by place, what the last three are for there
---@field anywhere? boolean a rule gives the whole network
local Needs = {}
Needs.__index = Needs

---@param list any[]
---@param item any
local function add(list, item)
  list[#list + 1] = not tables.contains(list, item) and item or nil
end

---@param place string a pattern
---@param is_users boolean? the user has configured it
---@return boolean is_open
function Needs:open(place, is_users)
  if #self.allow >= MOST_HOSTS and not tables.contains(self.allow, place) then
    return false
  end
  add(self.allow, place)
  local to = target.parse(place)
  if to and to.port and address.is_loopback(to.host) then
    add(self.host_ports, to.port)
  end
  if to and not to.address and is_users then
    add(self.internal, place)
  end
  return true
end

---@param place string
---@param use "fetch"|"push"|"read"|"publish"
---@param path string? a repository's
function Needs:note_purpose(place, use, path)
  local purposes = self.purposes[place] or {}
  self.purposes[place], purposes[use] = purposes, purposes[use] or not path or {}
  if path then
    add(purposes[use], path:find("[^/]") and text.printable(path) or EVERY)
  end
end

---@param login Login
---@return Login? the same, whatever it may do
function Needs:find(login)
  for _, known in ipairs(self.logins) do
    if
      known.kind == login.kind
      and known.place == login.place
      and known.url == login.url
      and known.tool == login.tool
    then
      return known
    end
  end
end

---@param login Login
function Needs:log_in(login)
  local known = self:find(login)
  if known then
    known.may_write = known.may_write or login.may_write
  elseif #self.logins < MOST_LOGINS and tables.contains(self.allow, login.place) then
    table.insert(self.logins, login)
  else
    return
  end
  local path = login.url and login.url:match("//[^/]*/?(.*)")
  local reading, writing = path and "fetch" or "read", path and "push" or "publish"
  self:note_purpose(login.place, login.may_write and writing or reading, path)
end

---@param use "fetch"|"push"
---@param remote Url
---@param place string where its name leads
function Needs:log_in_by_ssh(use, remote, place)
  if #self[use] < MOST_LOGINS and tables.contains(self.allow, place) then
    add(self[use], url.ssh_remote(remote))
    self:note_purpose(place, use, remote.path)
  end
end

---Whoever may write may read, so only the wider right is named.
---@param purposes Purposes
---@return string
local function describe_login(purposes)
  local fetched, uses = {}, {}
  for _, path in ipairs(purposes.fetch or {}) do
    fetched[#fetched + 1] = not tables.contains(purposes.push or {}, path) and path or nil
  end
  fetched = tables.contains(fetched, EVERY) and { EVERY } or fetched
  local is_general = purposes.read and not purposes.publish
  uses[1] = fetched[1] and " for " .. table.concat(fetched, " and ") or nil
  uses[#uses + 1] = purposes.push and " to push to " .. table.concat(purposes.push, " and ")
  uses[#uses + 1] = purposes.publish and " to publish"
  return (" (with your login%s%s)"):format(
    is_general and uses[1] and ", also" or "",
    table.concat(uses, ", and")
  )
end

---@return string what an approval opens, as a question has it
function Needs:describe()
  local names = { self.anywhere and "the whole network" or nil }
  for _, place in ipairs(self.allow) do
    local purposes = self.purposes[place]
    if purposes or not self.anywhere then
      names[#names + 1] = place:gsub(":443$", "") .. (purposes and describe_login(purposes) or "")
    end
  end
  return table.concat(names, ", ")
end

---@param fields table? those of one that was kept
---@return Needs
return function(fields)
  local self = fields or {}
  for name in ("allow internal host_ports fetch push logins purposes"):gmatch("%S+") do
    self[name] = self[name] or {}
  end
  return setmetatable(self, Needs)
end
