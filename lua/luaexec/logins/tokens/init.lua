-- Turns the logins that a request needs into entries of `credentials`.
local git_login = require "luaexec.logins.tokens.git"
local meter = require "luaexec.base.meter"
local registry_logins = require "luaexec.logins.tokens.registry"
local tables = require "luaexec.base.tables"
local url = require "luaexec.logins.url"

local SECONDS = 20
local SHORTEST = 8 -- what is shorter cannot be a credential, and must not fail the request

-- Requests that send a body, but change nothing.
local QUERIES = { "/git%-upload%-pack$", "/info/lfs/objects/batch$", "/%-/npm/v1/security/[%l/]+$" }

---An install script shares the login of its install, and must not publish with it.
---@param method string
---@param path string
---@return boolean
local function only_reads(method, path)
  path = path:match("^[^?#;]*")
  for _, query in ipairs(method == "POST" and QUERIES or {}) do
    if path:find(query) then
      return true
    end
  end
  return method == "GET" or method == "HEAD"
end

---@param login Login
---@param fields table
---@param fetch fun(): string? called only if the command is about to run
---@return table entry
local function entry_for(login, fields, fetch)
  local port = login.place:match("^localhost(:%d+)$") -- which a program resolves by itself
  local hosts = port and { login.place, "127.0.0.1" .. port, "[::1]" .. port } or { login.place }
  local entry = tables.overlay({ hosts = hosts, value = meter.free(fetch) }, fields)
  entry.header = not entry.env and "Authorization" or nil
  entry.allow = not login.may_write and only_reads or nil
  return entry
end

---@type table<string, fun(survey: Survey, login: Login): table[]>
local KINDS = {}

function KINDS.registry(survey, login)
  local entries = {}
  for index, token in ipairs(registry_logins(survey, login)) do
    entries[index] = entry_for(login, { env = token.env, path = token.path }, function()
      return #token.value >= SHORTEST and token.value or nil
    end)
  end
  return entries
end

---git-lfs adds .git to an address that lacks it.
function KINDS.git(survey, login)
  local header
  local function fetch()
    if header == nil then
      local is_done, found = pcall(git_login, survey, login)
      header = is_done and found or false
    end
    return header or nil
  end
  local path = assert(url.parse(login.url)).path:match("^.*[^/]") or "/"
  local lacks_suffix = path ~= "/" and not path:find("%.git$")
  return {
    entry_for(login, { path = path }, fetch),
    lacks_suffix and entry_for(login, { path = path .. ".git" }, fetch) or nil,
  }
end

---gh may do whatever its user may.
function KINDS.gh(survey, login)
  local host = login.place:gsub(":443$", "")
  local is_cloud = host == "github.com" or host:find("%.ghe%.com$")
  local hosts = is_cloud and { login.place, "api." .. login.place, "uploads." .. login.place }
  local fields = { env = is_cloud and "GH_TOKEN" or "GH_ENTERPRISE_TOKEN", hosts = hosts or nil }
  return {
    entry_for(tables.overlay(login, { may_write = true }), fields, function()
      local argv = { "gh", "auth", "token", "--hostname", host }
      local is_done, status, said =
        pcall(survey.outside.run, survey.outside, argv, { timeout = SECONDS })
      return is_done and status == 0 and said:match("^%S+") or nil
    end),
  }
end

---Of two entries for one path the first counts, so those that may write come first.
---@param survey Survey
---@param logins Login[]
---@return table[]
return function(survey, logins)
  local writers, readers = {}, {}
  for _, login in ipairs(logins) do
    tables.append(login.may_write and writers or readers, KINDS[login.kind](survey, login))
  end
  return tables.append(writers, readers)
end
