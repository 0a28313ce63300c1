-- The hosts and logins that a request's commands need. It is plain data and holds no secret, so it
-- can be kept from a question until its answer.
local address = require "luaexec.net.address"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"
local url = require "luaexec.logins.url"

-- A person has to read them. Others are asked about when they are connected to.
local MOST_HOSTS, MOST_LOGINS = 24, 64

---@class Login
---@field kind "git"|"gh"|"registry"
---@field place string HOST:PORT
---@field url? string a remote's, without a login
---@field user? string
---@field tool? string whose registry it is
---@field folder? string the repository's
---@field may_write? boolean

---@class Needs
---@field allow string[] patterns
---@field internal string[] those of them that may lead to a private or loopback address
---@field host_ports integer[]
---@field fetch string[] ssh remotes
---@field push string[]
---@field logins Login[]
---@field purposes table<string, string[]> by place, what the last three are for there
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
---@param path string? a repository's; none stands for the whole host
function Needs:note_purpose(place, path)
  self.purposes[place] = self.purposes[place] or {}
  add(self.purposes[place], text.printable(path ~= "/" and path or ""))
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
    self:note_purpose(login.place, login.url and login.url:match("//[^/]*/(.*)"))
  end
end

---@param use "fetch"|"push"
---@param remote Url
---@param place string where its name leads
function Needs:log_in_by_ssh(use, remote, place)
  if #self[use] < MOST_LOGINS and tables.contains(self.allow, place) then
    add(self[use], url.ssh_remote(remote))
    self:note_purpose(place, remote.path)
  end
end

---@return string what an approval opens, as a question has it
function Needs:describe()
  local names = {}
  for index, place in ipairs(self.allow) do
    local purposes = self.purposes[place]
    local limit = purposes
      and not tables.contains(purposes, "")
      and " for " .. table.concat(purposes, " and ")
    names[index] = place:gsub(":443$", "")
      .. (purposes and (" (with your login%s)"):format(limit or "") or "")
  end
  return self.anywhere and "the whole network" or table.concat(names, ", ")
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
