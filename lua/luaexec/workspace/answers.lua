-- What a workspace remembers of its user: the answers "always", and the questions at which a command
-- was ended. Each is a file that never changes, so writers need no lock. Its fields have a NUL
-- between them, since a path may be any other bytes:
--
--     always-ID    luaexec answer 1    WORKSPACE    POLICY    (empty)    SUBJECT    (empty)
--     KEY-ID       luaexec answer 1    WORKSPACE    POLICY    REQUEST    SUBJECT    REASON
--
-- Names are hashes and only narrow the search: what a file is about is spelled out inside it.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"

local files = core.files

local answers = {}

local FORMAT = "luaexec answer 1"
local FIELDS = "^" .. FORMAT .. ("\0([^\0]*)"):rep(5) .. "$"
local ALWAYS = "always"

local MOST_QUESTIONS = 256
local QUESTION_LIFE = 24 * 3600 * 1000000000

---Whose answers are meant.
---@class Asker
---@field workspace string real
---@field policy? string a shipped one's name or a real path; to read, nil stands for any
---@field request? string for the questions that this request has left open

---@class Remembered
---@field subject string "read:PATH", "write:PATH", "exec:COMMAND" or "checkout:PATH..."
---@field reason string why it was asked about
---@field policy string
---@field file string

---@param asker Asker
---@return string
local function prefix_of(asker)
  return asker.request and state.key(asker.request:sub(-256)) or ALWAYS
end

---@param name string
---@param status core.Stat
---@return boolean
local function has_expired(name, status)
  return not name:find("^" .. ALWAYS) and core.wall_clock() - status.modified > QUESTION_LIFE
end

---@param folder string
---@param name string
---@param asker Asker
---@return Remembered?
local function read(folder, name, asker)
  local file = folder .. "/" .. name
  local status = files.stat(file)
  local counts = status and status.uid == core.identity() and not has_expired(name, status)
  local workspace, policy, request, subject, reason = (counts and disk.read(file) or ""):match(
    FIELDS
  )
  local fits = workspace == asker.workspace
    and policy == (asker.policy or policy)
    and request == (asker.request or "")
  return fits and { subject = subject, reason = reason, policy = policy, file = file } or nil
end

---@param asker Asker
---@return Remembered[] in the order of their subjects
function answers.list(asker)
  local folder, wanted, found = state.answers(asker.workspace), prefix_of(asker), {}
  for name in pairs(files.list(folder) or {}) do
    found[#found + 1] = name:match("^(%w+)%-%x+$") == wanted and read(folder, name, asker) or nil
  end
  table.sort(found, function(a, b)
    return a.subject .. "\0" .. a.policy < b.subject .. "\0" .. b.policy
  end)
  return found
end

---Removes the questions that have expired, and the oldest of too many.
---@param folder string
local function thin_out(folder)
  local found = {}
  for name in pairs(files.list(folder) or {}) do
    found[name] = name:find("^%x+%-%x+$") and files.stat(folder .. "/" .. name)
  end
  local names = tables.sorted_keys(found)
  table.sort(names, function(a, b)
    return found[a].modified > found[b].modified
  end)
  for index, name in ipairs(names) do
    if index > MOST_QUESTIONS or has_expired(name, found[name]) then
      files.remove(folder .. "/" .. name)
    end
  end
end

---@param asker Asker
---@param subject string
---@param reason string?
function answers.add(asker, subject, reason)
  for _, known in ipairs(answers.list(asker)) do
    if known.subject == subject then
      return
    end
  end
  local _ <close> = state.hold(state.folder(state.roots()[1], asker.workspace))
  local folder = disk.make_folders(state.answers(asker.workspace))
  local fields =
    { FORMAT, asker.workspace, asker.policy, asker.request or "", subject, reason or "" }
  local file = ("%s/%s-%016x"):format(folder, prefix_of(asker), math.random(0))
  disk.write(file, table.concat(fields, "\0"))
  thin_out(folder)
end

---@param list Remembered[]
function answers.forget(list)
  for _, remembered in ipairs(list) do
    local removed, problem, errno = files.remove(remembered.file)
    assert(removed or errno == core.ENOENT, problem)
  end
end

return answers
