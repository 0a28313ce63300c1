-- Runs the user's own ssh for git. Of the command's arguments none is passed on: they only choose
-- among the remotes that are allowed, and among git's services.
local fail = require "luaexec.base.fail"
local ssh = require "luaexec.logins.ssh"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local text = require "luaexec.base.text"
local url = require "luaexec.logins.url"

local USES = {
  ["git-upload-pack"] = "fetch",
  ["git-upload-archive"] = "fetch",
  ["git-receive-pack"] = "push",
  ["git-lfs-authenticate download"] = "fetch",
  ["git-lfs-authenticate upload"] = "push",
  ["git-lfs-transfer download"] = "fetch",
  ["git-lfs-transfer upload"] = "push",
}

-- The server gets git's bytes, and no way back. A master that started here would end with the call.
local OPTIONS = { "-a", "-x", "-T", "-oClearAllForwardings=yes", "-oControlMaster=no" }

---@class SshOrder
---@field remote Url
---@field service string
---@field operation string what git-lfs adds, with its blank
---@field use "fetch"|"push"

---@param words string[] ssh's arguments
---@return SshOrder
local function read_order(words)
  local line, destination, port = table.remove(words) or "", table.remove(words) or "", nil
  for index, word in ipairs(words) do
    port = word == "-p" and words[index + 1] or port
  end
  local operation, service, path = "", line:match("^(git%-[%l-]+) '(.*)'$")
  if service then
    path = path:gsub([['\(['!])']], "%1")
  else
    service, path, operation = line:match("^(git%-lfs%-%l+) (%S+)( %l+)$")
  end
  local place = destination:gsub("[^@]*:[^@]*$", "[%0]") .. (port and ":" .. port or "")
  local remote = not place:find("[/?#%%\\%s]") and url.parse("ssh://" .. place)
  local use = service and USES[service .. operation]
  if not remote or not use or not path:find("^[^%c-][^%c]*$") then
    return fail("your ssh login serves only git's fetches and pushes")
  end
  remote.path = path
  return { remote = remote, service = service, operation = operation, use = use }
end

---@param entries string[]?
---@param wanted Url
---@return boolean
local function lists(entries, wanted)
  for _, entry in ipairs(entries or {}) do
    local known = assert(url.of_remote(entry))
    local is_there = known.host == wanted.host and known.port == wanted.port
    if
      is_there
      and known.user == wanted.user
      and (known.path == "" or known.path == wanted.path)
    then
      return true
    end
  end
  return false
end

---ssh connects from outside, and so has to be held to the sandbox's network here. It looks the name
---up again, but an address that is swapped meanwhile would have to show a known host's key.
---@param keys Keys
---@param remote Url
local function insist_on_network(keys, remote)
  if keys.view.settings.network ~= true then
    local to = ssh.resolve(keys.outside, keys:settings(), remote)
    local wanted = assert(target.parse(target.format(to.host, to.port)))
    local objection = keys.proxy():objection_to(wanted, "ssh")
    if objection then
      fail("%s", objection)
    end
  end
end

---@param keys Keys
---@param call KeyCall
---@param ... string ssh's arguments
---@return integer status
return function(keys, call, ...)
  local order = read_order({ ... })
  local remote, name = order.remote, text.excerpt(url.ssh_remote(order.remote))
  call.use = { use = order.use, remote = name }
  if not lists(keys.allowed.push, remote) and not lists(keys.allowed[order.use], remote) then
    fail(
      "your ssh login is not for a %s of %s; sandbox.keys.%s would allow it",
      order.use,
      name,
      order.use
    )
  end
  insist_on_network(keys, remote)
  local argv = tables.append(ssh.command(keys.outside, keys:settings()), OPTIONS)
  local options = { stdin = call:pipe("in", "read") }
  options.stdout, options.stderr = call:pipe("out", "update"), call:pipe("err", "update")
  if tables.contains({ ... }, "SendEnv=GIT_PROTOCOL") then
    argv[#argv + 1], options.env = "-oSendEnv=GIT_PROTOCOL", { GIT_PROTOCOL = "version=2" }
  end
  local path = order.operation == "" and "'" .. remote.path:gsub("['!]", [['\%0']]) .. "'"
    or text.quote(remote.path)
  tables.append(argv, ssh.destination(remote))
  table.insert(argv, order.service .. " " .. path .. order.operation)
  keys.outside:find(argv[1]) -- after the next line, it is too late to decline
  call:answer("started")
  return (keys.outside:run(argv, options))
end
