-- The user's own ssh, as git would run it.
local disk = require "luaexec.base.disk"
local expand_glob = require "luaexec.base.expand_glob"
local fail = require "luaexec.base.fail"
local glob = require "luaexec.base.glob"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"

local ssh = {}

local SECONDS, LARGEST_CONFIG = 10, 1 << 20

---A config can name programs, and dotfiles that are being worked on lie in the workspace.
---@param outside Outside
---@param file string absolute
---@param seen table<string, true>
local function vouch_for_config(outside, file, seen)
  if not outside:trusts(file) then
    fail("ssh is not run outside the sandbox, since commands can change %s", file)
  end
  local real = paths.resolve(file)
  local config = not seen[real] and disk.read(real, LARGEST_CONFIG) or ""
  seen[real] = true
  for keyword, rest in config:gmatch("[ \t]*(%a*)([^\n]*)") do
    keyword = keyword:lower()
    if keyword:find("command$") or keyword:find("provider$") or keyword == "match" then
      outside:vouch_for(rest)
    end
    for pattern in (keyword == "include" and rest or ""):gmatch('[^%s"=]+') do
      local path = paths.absolute(pattern, paths.absolute("~/.ssh"))
      local matches = glob.is_pattern(path) and expand_glob(path, "/") or {}
      for _, included in ipairs(tables.append({ path }, matches)) do
        vouch_for_config(outside, included, seen)
      end
    end
  end
end

---Whether a path leads to a file among the user's ssh keys.
---@param outside Outside
---@param path string
---@return boolean
function ssh.is_users_key(outside, path)
  path = path:find("^[/~]") and paths.absolute(path) or "/"
  local folder = paths.resolve(paths.parent(path))
  return paths.within(folder, (paths.resolve(paths.absolute("~/.ssh")))) and outside:trusts(path)
end

---A repository may choose among the user's keys, as one of a second account does, and no more.
---@param outside Outside
---@param line string its core.sshCommand
---@return string[] options
local function choice_of_key(outside, line)
  local key = line:match("^ssh%f[ ].- %-i +['\"]?([^%s'\"]+)")
  if not key or not ssh.is_users_key(outside, key) then
    return {}
  end
  return { "-i", paths.absolute(key), "-o", "IdentitiesOnly=yes" }
end

---@param outside Outside
---@param settings GitSettings
---@return string[] argv to which ssh's arguments can be added
function ssh.command(outside, settings)
  vouch_for_config(outside, paths.absolute("~/.ssh/config"), {})
  local users, any = settings:users():get("core.sshcommand"), settings:get("core.sshcommand")
  local line = outside.env.GIT_SSH_COMMAND or users
  local argv = line and { "sh", "-c", outside:vouch_for(line) .. ' "$@"', "ssh" }
    or { outside.env.GIT_SSH or "ssh" }
  return tables.append(argv, any ~= users and choice_of_key(outside, any or "") or nil)
end

---@param remote Url
---@return string[] the arguments that name it
function ssh.destination(remote)
  local name = (remote.user and remote.user .. "@" or "") .. remote.host
  return tables.append(remote.port and { "-p", tostring(remote.port) } or {}, { name })
end

---Where a name leads, which may be an alias. Nothing is looked up or connected to.
---@param outside Outside
---@param settings GitSettings
---@param remote Url
---@return Target
function ssh.resolve(outside, settings, remote)
  local argv = tables.append(ssh.command(outside, settings), { "-G", "-oCanonicalizeHostname=no" })
  local _, said = outside:run(tables.append(argv, ssh.destination(remote)), { timeout = SECONDS })
  local host, port = ("\n" .. said):match("\nhostname (%S+)"), said:match("\nport (%d+)")
  return host and port and target.parse(target.format(host, tonumber(port)))
    or { host = remote.host:lower(), port = remote.port or 22 }
end

return ssh
