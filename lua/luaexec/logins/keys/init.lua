-- `sandbox.keys`: lets one command's git use keys that stay outside. The two talk through pipes in a
-- folder that only this sandbox has, which needs no socket and no supervisor.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local must = require "luaexec.base.must"
local script = require "luaexec.logins.keys.script"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local task_group = require "luaexec.base.task_group"

local git_settings = lazy "luaexec.logins.git_settings"
local new_call = lazy "luaexec.logins.keys.call"
local new_outside = lazy "luaexec.logins.outside"
local sign = lazy "luaexec.logins.keys.sign"
local text = lazy "luaexec.base.text"
local transport = lazy "luaexec.logins.keys.transport"

local files = core.files

local NAME_SIZE = #"XXXXXXXX\n"
local MOST_AT_ONCE, MOST_KINDS_OF_USE = 16, 100
local PAUSE = 0.02 -- seconds, while no call can be taken
local EXECUTABLE = tonumber("700", 8)

---@class KeyUse
---@field use? "sign"|"fetch"|"push"
---@field signer? string the key
---@field object? string the kind that was signed
---@field remote? string
---@field outcome? "done"|"failed"|"refused"
---@field count? integer

---@class Keys
---@field view View
---@field proxy fun(): Proxy the sandbox's
---@field allowed { sign: boolean?, fetch: string[]?, push: string[]?, may_grow: boolean? }
---@field private_folder string
---@field folder string the command's side
---@field lock core.Descriptor
---@field tasks TaskGroup
---@field calls table<KeyCall, true> those under way
---@field uses KeyUse[]
---@field hint? string
---@field outside Outside from the first call on
---@field known? GitSettings
local Keys = {}
Keys.__index = Keys

---@return GitSettings
function Keys:settings()
  self.known = self.known or git_settings(self.outside, self.outside.workspace)
  return self.known
end

---@return string a new folder that the command cannot see
function Keys:scratch()
  return disk.make_folders(("%s/%x"):format(self.private_folder, math.random(0)))
end

---Like uses share an entry. Refusals cannot crowd the others out.
---@param use KeyUse
function Keys:record(use)
  local alike = 0
  for _, known in ipairs(self.uses) do
    alike, use.count = alike + (known.outcome == use.outcome and 1 or 0), known.count
    if tables.equal(known, use) then
      known.count = known.count + 1
      return
    end
  end
  if alike >= MOST_KINDS_OF_USE and use.use then
    return self:record({ outcome = use.outcome })
  end
  use.count = 1
  table.insert(self.uses, use)
end

---@param call KeyCall
---@return integer status
function Keys:perform(call)
  local words = call:words()
  local works = {
    gpg = sign.with_gpg,
    ["ssh-keygen"] = sign.with_ssh_keygen,
    ["default-key"] = sign.default_key,
  }
  local work = words[1] == "ssh" and transport or works[words[1]] or fail("there is no such call")
  self.outside = self.outside or new_outside(self.view.settings.workspace, self.view.write)
  return work(self, call, table.unpack(words, 2))
end

---@param name string
function Keys:take(name)
  local call <close> = new_call(self.folder .. "/" .. name)
  self.calls[call] = true
  local is_done, status = pcall(self.perform, self, call)
  self.calls[call] = nil
  if call.use then
    call.use.outcome = not is_done and "refused" or status == 0 and "done" or "failed"
    self:record(call.use)
  end
  if not is_done then
    local reason = text.printable(tostring(status))
    pcall(call.write, call, "reason", "luaexec: " .. reason .. "\n")
    self.hint = call.use and call.use.signer and reason or self.hint -- git keeps gpg's words to itself
  end
  call:close_pipes()
  call:answer(is_done and status or "declined")
end

function Keys:listen()
  local bell <close> = must(files.open(self.folder .. "/bell", "append")) -- a writer too: no end comes
  while true do
    local name = (loop.read(bell, NAME_SIZE) or ""):match("^(%w+)\n$")
    while self.tasks.size > MOST_AT_ONCE do
      loop.sleep(PAUSE)
    end
    if name then
      self.tasks:spawn(self.take, self, name)
    end
  end
end

---@param env table<string, string> the command's
---@param changes table<string, string> to be made to them
function Keys:add_variables(env, changes)
  local path = self.folder .. "/relay"
  local is_users = env.GIT_SSH_COMMAND == os.getenv("GIT_SSH_COMMAND")
    and env.GIT_SSH == os.getenv("GIT_SSH")
  local has_remotes = (self.allowed.fetch or {})[1] or (self.allowed.push or {})[1]
  if is_users and (has_remotes or self.allowed.may_grow) then
    changes.GIT_SSH_COMMAND, changes.GIT_SSH_VARIANT = text.quote(path) .. " --ssh", "ssh"
  end
  local settings = self.allowed.sign and { "gpg.program", "gpg.ssh.program" } or {}
  local count = math.tointeger(tonumber(env.GIT_CONFIG_COUNT or "")) or 0
  settings[3] = self.allowed.sign and "gpg.ssh.defaultKeyCommand" or nil
  for index, key in ipairs(settings) do
    changes["GIT_CONFIG_KEY_" .. count] = key
    changes["GIT_CONFIG_VALUE_" .. count] = index < 3 and path
      or text.quote(path) .. " --default-key"
    count = count + 1
    changes.GIT_CONFIG_COUNT = tostring(count)
  end
end

---A call that the command's end cuts short has used a key all the same.
function Keys:close()
  for call in pairs(self.calls) do
    self:record(tables.overlay(call.use or {}, { outcome = "failed" }))
  end
  self.tasks:close()
  if self.outside then
    self.outside:close()
  end
  self.lock:close()
  disk.remove_tree(self.private_folder)
end

---Makes the folder, and answers calls until it is closed.
function Keys:open()
  disk.make_folders(self.folder)
  disk.write(self.folder .. "/relay", script)
  must(files.set_mode(self.folder .. "/relay", EXECUTABLE))
  must(files.make_pipe(self.folder .. "/bell"))
  self.tasks:spawn(self.listen, self)
end

---@param view View
---@param proxy fun(): Proxy
---@return Keys
return function(view, proxy)
  local own = ("%s/once-%016x"):format(view.roots[1], math.random(0))
  local self = { view = view, proxy = proxy, allowed = view.settings.keys, uses = {}, calls = {} }
  self.private_folder, self.folder, self.tasks = own, own .. "/keys", task_group()
  self.lock, view.state_mask.type = state.hold(own), "directory"
  return setmetatable(self, Keys)
end
