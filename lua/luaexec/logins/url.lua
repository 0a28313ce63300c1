-- The addresses of registries and of git's remotes.
local percent = require "luaexec.base.percent"
local target = require "luaexec.net.target"

local url = {}

---@class Url
---@field scheme string
---@field user? string
---@field password? string
---@field host string as a Target has it; for ssh as it is written, since it may be an alias
---@field port? integer if it is written
---@field path string for ssh, as git gives it to the server

local PORTS = { http = 80, https = 443, ftp = 21, ftps = 990, git = 9418, ssh = 22 }
local LONGEST = 4096

---Nothing in these can be an option of ssh's, or mean anything to the shell of a ProxyCommand.
---@param parsed Url
---@param written string the host
---@return Url?
local function for_ssh(parsed, written)
  parsed.host = written:match("^[%w_][%w_.-]*") or parsed.host
  local is_plain = (parsed.user or "-"):find("^[%w_][%w_.@+-]*$") or not parsed.user
  return is_plain and not parsed.path:find("^%-") and not parsed.path:find("%c") and parsed or nil
end

---@param scheme string
---@param authority string
---@param path string
---@return Url?
local function assemble(scheme, authority, path)
  local login, place = authority:match("^(.*)@(.*)$")
  local found = PORTS[scheme] and target.parse(place or authority)
  if not found then
    return nil
  end
  local parsed = { scheme = scheme, host = found.host, port = found.port, path = path }
  if login then
    local user, password = login:match("^([^:]*):(.*)")
    parsed.user, parsed.password =
      percent.decode(user or login), password and percent.decode(password)
  end
  if scheme == "ssh" then
    return for_ssh(parsed, place or authority)
  end
  return parsed
end

---@param text string with a scheme, which may have a tool's prefix as in git+https or sparse+https
---@return Url?
function url.parse(text)
  local scheme, authority, path = text:sub(1, LONGEST):match("^([%a+]+)://([^/?#\\%s]*)(.*)")
  if not scheme then
    return nil
  end
  scheme = scheme:lower():gsub("^ssh%+git$", "ssh"):match("[^+]*$")
  return assemble(
    scheme,
    authority,
    scheme == "ssh" and percent.decode(path):gsub("^/~", "~") or path
  )
end

---As parse(), and also git's [USER@]HOST:PATH.
---@param text string
---@return Url? nil for a folder
function url.of_remote(text)
  if text:find("^[%a+]+://") or #text > LONGEST then
    return url.parse(text)
  end
  local authority, path = text:match("^([^/:[]*%b[]):(.*)")
  if not authority then
    authority, path = text:match("^([^/:]+):(.*)")
  end
  return authority and not path:find("^:") and assemble("ssh", authority, path) or nil
end

---@param parsed Url
---@return integer
function url.port(parsed)
  return parsed.port or PORTS[parsed.scheme]
end

---@param parsed Url
---@return string HOST:PORT
function url.place(parsed)
  return target.format(parsed.host:lower(), url.port(parsed))
end

---An ssh remote as of_remote() reads it back.
---@param parsed Url
---@return string
function url.ssh_remote(parsed)
  local place = (parsed.user and parsed.user .. "@" or "")
    .. target.format(parsed.host, parsed.port)
  if not parsed.port then
    return place .. ":" .. parsed.path
  end
  return "ssh://" .. place .. parsed.path:gsub("%%", "%%25"):gsub("^~", "/~")
end

return url
