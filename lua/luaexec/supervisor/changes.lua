-- Judges a change that touches a guard, or that lies outside the writable trees.
--
-- A call's `op` is write, mkdir, link, remove, attributes, times, move_out or move_in; link_from for
-- the source of a hard link; move_above for a folder that may hold something guarded; or unnamed for
-- O_TMPFILE. Those in NEWS need no verdict.
local core = require "luaexec.core"
local git_line = require "luaexec.supervisor.git_line"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local new_claims = lazy "luaexec.supervisor.tmp"

local changes = {}

-- The guards of git look at the names around a path, which has to leave room for them.
local LONGEST_JUDGED = 3800

local MIDWAY = "git has to change what is protected there, and may have changed other files "
  .. "already (see `git status`). A yes lets this command put anything there"

local AS_GIT_HAS_IT = { link_from = "link" }

---@param self Supervisor
---@param call HeldCall
---@param why table more of the refusal
---@param errno integer?
---@return integer verdict
local function refuse(self, call, why, errno)
  local refusal = { kind = "write", target = call.path, program = call.program, op = call.op }
  self:note(tables.overlay(refusal, why) --[[@as BlockedCall]])
  return -(errno or core.EROFS)
end

---git passes over a file that it cannot write, and the next `commit -a` would undo the branch's
---change to it. So it goes on only with a yes, which has mostly been given before git started.
---@param self Supervisor
---@param call HeldCall
---@param protected string what a yes opens
---@param why table
---@return integer verdict
local function refuse_or_ask(self, call, protected, why)
  local authority = self.box.process.spec.authority
  if not authority or not git_line.read(call.caller) or (call.path .. "/"):find("/%.git/") then
    return refuse(self, call, why)
  elseif authority.has_opened(call.path) then
    return self.ALLOW
  end
  local question = { kind = "write", program = "git", reason = MIDWAY, opens = { protected } }
  question.target = text.quote(protected)
  local answer = self:ask(question)
  if answer == "yes" then
    return self.ALLOW
  end
  refuse(self, call, why)
  return self:end_at(question, answer --[[@as "no"]], true)
end

---@param self Supervisor
---@param call HeldCall
---@return integer verdict
local function judge_outside(self, call)
  local box = self.box
  for _, granted in ipairs(call.op == "mkdir" and box.view.unmade or {}) do
    if paths.within(granted, call.path) then
      return self.ALLOW
    end
  end
  self.claims = self.claims or box.shares_tmp and new_claims(box) or nil
  if self.claims and self.claims:permits(call) then
    return self.ALLOW
  elseif call.op == "link_from" then
    return -core.EXDEV -- as between mounts, upon which programs copy
  end
  return refuse(
    self,
    call,
    { cause = "outside" },
    box.engine ~= "namespaces" and core.EACCES or nil
  )
end

---@param self Supervisor
---@param guard Guard
---@param folder string
---@return string? path of something there that the guard matches
local function find_guarded(self, guard, folder)
  if guard.mask or guard.glob == "" then
    local below = guard.glob:gsub("\\(.)", "%1")
    local path = below == "" and guard.base or paths.join(guard.base, below)
    return core.files.type(self.root .. path) and path or nil
  end
  local pending = { folder }
  for _, path in ipairs(pending) do
    if core.match_guard(guard, path) then
      return path
    end
    local entries, _, reason = core.files.list(self.root .. path)
    if not entries and reason ~= core.ENOTDIR then
      return path -- a command may have closed it
    end
    for name, type in pairs(entries or {}) do
      local child = paths.join(path, name)
      pending[#pending + 1] = (type == "directory" or core.match_guard(guard, child)) and child
        or nil
    end
  end
end

---@param self Supervisor
---@param call HeldCall
---@param guards Guard[]
---@return integer verdict
local function judge_folder(self, call, guards)
  for _, guard in ipairs(guards) do
    local found = find_guarded(self, guard, call.path)
    if found then
      local is_hidden = guard.mask and guard.mask.kind == "hide"
      return refuse(
        self,
        call,
        { cause = "holds", held = found, is_hidden = is_hidden },
        core.EBUSY
      )
    end
  end
  return self.ALLOW
end

---@param self Supervisor
---@param call HeldCall
---@return GitChange
local function git_change(self, call)
  local op = call.op == "review" and (call.from and "move_in" or "write") or call.op
  local change = { op = AS_GIT_HAS_IT[op] or op, path = call.path, root = self.root }
  change.from, change.target, change.program = call.from, call.target, call.program
  change.type, change.caller = call.op == "review" and "file" or call.type, call.caller
  return change
end

---@param self Supervisor
---@param call HeldCall
---@return integer verdict
local function judge_git(self, call)
  if call.op == "times" or #call.path > LONGEST_JUDGED and call.op == "remove" then
    return self.ALLOW
  elseif #call.path > LONGEST_JUDGED then
    return refuse(
      self,
      call,
      { reason = "a file has a name of git's, in a path that is too long to judge" }
    )
  end
  local decision, reason, is_tracked = assert(self.git):judge(git_change(self, call))
  if decision ~= "refuse" then
    return decision == "review" and self.REVIEW or self.ALLOW
  elseif is_tracked then
    return refuse_or_ask(self, call, call.path, { reason = reason })
  end
  return refuse(
    self,
    call,
    { reason = reason },
    call.op == "link_from" and core.EXDEV or core.EACCES
  )
end

---@param self Supervisor
---@param call HeldCall
---@param guards Guard[] those that it touches
---@return integer verdict
local function judge_guarded(self, call, guards)
  local fixed, is_gits
  for _, guard in ipairs(guards) do
    local mask = guard.mask
    if mask and (mask.is_own or mask.kind == "hide") and call.op ~= "move_above" then
      return refuse(self, call, { cause = mask.is_own and "protected" or "hidden" })
    end
    fixed, is_gits = fixed or guard.is_fixed and guard, is_gits or not guard.is_fixed
  end
  if call.op == "move_above" then
    return judge_folder(self, call, guards)
  elseif paths.holder(call.path, self.box.view.settings.granted or {}) then
    return self.ALLOW
  elseif fixed and call.op == "link_from" then
    return refuse(self, call, { cause = "protected" }, core.EXDEV)
  elseif fixed then
    local whole = fixed.mask and paths.within(call.path, fixed.mask.path) and fixed.mask.path
    return refuse_or_ask(self, call, whole or call.path, { cause = "protected" })
  end
  return is_gits and judge_git(self, call) or self.ALLOW
end

---@param self Supervisor
---@param call HeldCall
---@return integer verdict
---@return string? text to install
local function review(self, call)
  local approved, reason, is_tracked =
    assert(self.git):review(git_change(self, call), call.old, call.new)
  self.late_reason = reason
  if approved then
    return self.ALLOW, approved
  elseif call.is_early then
    return -core.EACCES
  elseif is_tracked then
    return refuse_or_ask(self, call, call.path, { reason = reason }), call.new
  end
  local is_copy = not call.old and not call.from
  local part = is_copy and self.git:harmless_part(git_change(self, call), call.new)
  if part then
    reason = reason .. "; only its harmless settings were kept"
    refuse(self, call, { reason = reason, is_late = true })
    return self.ALLOW, part
  end
  return refuse(self, call, { reason = reason }, core.EACCES)
end

---@param self Supervisor
---@param folder string
---@return boolean
local function has_entries(self, folder)
  return next(core.files.list(self.root .. folder) or {}) ~= nil
end

---@type table<string, fun(self: Supervisor, call: HeldCall)>
local NEWS = {
  done = function(self)
    if self.claims then
      self.claims:update()
    end
  end,
  moving = function(self, call)
    assert(self.git):follow_move(self.root, call.from, call.path)
  end,
  read_only = function(self, call)
    refuse(self, call, { cause = "outside" })
  end,
  lost = function(self, call)
    local errno = string.unpack("=i4", call.errno)
    local judged = errno == core.EACCES and self.late_reason
    local cause = errno == core.ESTALE and "it changed while the command had it open"
      or core.strerror(errno)
    local reason = judged or ("%s: %s"):format(call.path, cause)
    refuse(self, call, { reason = reason, is_late = true, is_failure = not judged })
  end,
}

---@param self Supervisor
---@param call HeldCall
---@return integer verdict
---@return string? text
function changes.answer(self, call)
  if NEWS[call.op] then
    NEWS[call.op](self, call)
    return self.ALLOW
  elseif call.op == "review" then
    return review(self, call)
  elseif call.op == "remove" and not call.is_outside and has_entries(self, call.path) then
    return -core.ENOTEMPTY -- git tries this on every folder above a file that it removes
  elseif call.is_outside then
    return judge_outside(self, call)
  end
  local all, guards = assert(assert(self.box.layout.supervision).guards), {}
  for at = 1, #call.guards, 4 do
    guards[#guards + 1] = all[string.unpack("=I4", call.guards, at)]
  end
  return judge_guarded(self, call, guards)
end

return changes
