-- Signs git's objects, and nothing else, with the user's own gpg or ssh-keygen.
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local ssh = require "luaexec.logins.ssh"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local sign = {}

local LARGEST_OBJECT = 1 << 20

local PERSON = " [^\n<>]*<[^\n<>]*> %d+ [+-]%d+\n"

---How each kind starts, once a NUL stands for each id and a commit's parents are left out.
local HEADS = {
  commit = "^tree \0\nauthor" .. PERSON .. "committer" .. PERSON,
  tag = "^object \0\ntype %l+\ntag %S+\ntagger" .. PERSON,
  ["push certificate"] = "^certificate version 0%.1\npusher [^\n]+\n",
}

local GPG_SETTINGS = { "gpg.conf", "gpg-agent.conf", "common.conf", "scdaemon.conf" }

---@param object string
---@return string? kind
local function kind_of(object)
  local head = object:sub(1, 8192):gsub(" (%x+)\n", function(id)
    return (#id == 40 or #id == 64) and " \0\n" or nil
  end)
  head = head:gsub("parent \0\n", "")
  for kind, pattern in pairs(HEADS) do
    if head:find(pattern) and not object:find("\0", 1, true) then
      return kind
    end
  end
end

---@param keys Keys
---@param call KeyCall
---@param key string
---@return string object
local function object_of(keys, call, key)
  call.use = { use = "sign", signer = text.excerpt(key) }
  if not keys.allowed.sign then
    fail("signing with your keys needs sandbox.keys.sign")
  end
  local object = call:read("object", LARGEST_OBJECT)
  call.use.object = kind_of(object) or fail("only git's commits, tags and pushes are signed")
  return object
end

---@param outside Outside
local function vouch_for_gpg(outside)
  local home = paths.absolute(os.getenv("GNUPGHOME") or "~/.gnupg")
  for _, name in ipairs(GPG_SETTINGS) do
    if not outside:trusts(home .. "/" .. name) then
      fail("gpg is not run outside the sandbox, since commands can change %s/%s", home, name)
    end
  end
end

---@param keys Keys
---@param call KeyCall
---@param key string as user.signingKey has it
---@return integer status
function sign.with_gpg(keys, call, key)
  local object, settings = object_of(keys, call, key or ""), keys:settings():users()
  if not key:find("^[^%c-][^%c]*$") then
    fail("%s is not the name of a key", text.excerpt(key))
  end
  vouch_for_gpg(keys.outside)
  local program = settings:get("gpg.openpgp.program") or settings:get("gpg.program") or "gpg"
  local status, signature, said = keys.outside:run(
    { program, "--status-fd=2", "-bsau", key },
    { stdin = object }
  )
  if status ~= 0 and said:find("[GNUPG:] INV_SGNR 9 ", 1, true) then
    fail("your gpg has no secret key for %s", text.excerpt(key))
  end
  return call:conclude(status, signature, said)
end

---@param keys Keys
---@param path string
---@return boolean
local function is_users(keys, path)
  for _, named in ipairs(keys:settings():users():all("user.signingkey")) do
    if named:find("^[/~]") and paths.absolute(named) == paths.absolute(path, "/") then
      return keys.outside:trusts(paths.absolute(named))
    end
  end
  return ssh.is_users_key(keys.outside, path)
end

---@param keys Keys
---@param call KeyCall
---@param path string the key's file
---@param line string? its first line, if the command can read that
---@return integer status
function sign.with_ssh_keygen(keys, call, path, line)
  local is_file = is_users(keys, path or "")
  local public = not is_file and (line or ""):match("^[%w@.-]+ AAAA[%w+/=]+")
  local object, scratch = object_of(keys, call, public or path or ""), keys:scratch()
  if public then -- which the agent may have the other half of
    disk.write(scratch .. "/key.pub", public .. "\n")
  elseif not is_file then
    fail("%s is neither in ~/.ssh nor your own user.signingKey", text.excerpt(path))
  end
  disk.write(scratch .. "/object", object)
  local argv = { keys:settings():users():get("gpg.ssh.program") or "ssh-keygen", "-Y", "sign" }
  local key = public and scratch .. "/key.pub" or paths.absolute(path)
  tables.append(argv, { "-n", "git", "-f", key, scratch .. "/object" })
  local status, _, said = keys.outside:run(argv)
  local signature = disk.read(scratch .. "/object.sig")
  disk.remove_tree(scratch)
  if status ~= 0 and public then
    fail("your ssh agent did not sign with that key")
  end
  return call:conclude(status, signature or "", said)
end

---The public key that gpg.ssh.defaultKeyCommand chooses.
---@param keys Keys
---@param call KeyCall
---@return integer status
function sign.default_key(keys, call)
  local line = keys.allowed.sign and keys:settings():users():get("gpg.ssh.defaultkeycommand")
    or fail("neither user.signingKey nor gpg.ssh.defaultKeyCommand is set")
  local status, listed, said = keys.outside:run({ "sh", "-c", keys.outside:vouch_for(line) })
  return call:conclude(status, listed:match("^[^\n]*\n?"), said)
end

return sign
