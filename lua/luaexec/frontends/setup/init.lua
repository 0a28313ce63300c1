-- Works out what an agent's files have to become, and writes all of them or none.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local entries = require "luaexec.frontends.setup.entries"
local fail = require "luaexec.base.fail"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local new_batch = require "luaexec.tools.files.batch"
local notes = require "luaexec.workspace.writer.notes"
local paths = require "luaexec.base.paths"
local storage = require "luaexec.storage"
local survey = require "luaexec.frontends.setup.survey"
local writers = require "luaexec.workspace.writer"

---@class SetupTarget
---@field host string
---@field words? string what follows `luaexec hook HOST`; none to remove luaexec

---@class SetupFile
---@field path string
---@field edit fun(contents: string?, target: SetupTarget, earlier: SetupChange[]): string? nil for no file
---@field empty? string what it holds if it has to stay, with nothing in it
---@field is_program? boolean
---@field folder? string one of luaexec's own, which goes when it is empty

---@class SetupChange: SetupFile
---@field real string
---@field before? string
---@field after? string
---@field mode? integer
---@field old? integer the fingerprint of what was read

---@class AgentSetup
---@field title string
---@field files fun(): SetupFile[]
---@field settings? fun(): string the file with its hooks
---@field words? fun(): string? what its hook is given now, if it has no such file
---@field survey fun(workspace: string): AgentSurvey
---@field dialect string the scripted model's
---@field trial fun(url: string, folder: string): string[], table<string, string> how to run it with
---that model, and no interface
---@field shell fun(command: string): string, any a model's call, as are the next two
---@field read fun(path: string): string, any
---@field write fun(path: string, contents: string): string, any

local setup = {}

local PROGRAM_MODE = tonumber("755", 8)

---@type table<string, AgentSetup>
setup.AGENTS = {
  claude = lazy "luaexec.frontends.setup.claude",
  codex = lazy "luaexec.frontends.setup.codex",
  gemini = lazy "luaexec.frontends.setup.gemini",
  opencode = lazy "luaexec.frontends.setup.opencode",
}

---@param host string
---@return string? words the policy and options that the agent's hook has now
function setup.current(host)
  local agent = setup.AGENTS[host]
  if not agent.settings then
    return agent.words()
  end
  local is_read, document = pcall(entries.read, survey.contents(agent.settings()))
  local words
  for _, place in ipairs(is_read and entries.list(document) or {}) do
    words = words or entries.words_of(place.hook, host)
  end
  return words
end

---A dotfile manager's link stays, and so does the file that it leads to.
---@param file SetupFile
---@param target SetupTarget
---@param earlier SetupChange[]
---@return SetupChange
local function change_of(file, target, earlier)
  local real, status = paths.status(file.path)
  local change = { real = real, old = fingerprint.of(real) }
  setmetatable(change, { __index = file })
  change.before = status and assert(disk.read(real))
  change.after = file.edit(change.before, target, earlier)
  change.mode = status and status.mode or file.is_program and PROGRAM_MODE or nil
  local entry = paths.resolve(paths.parent(file.path)) .. file.path:match("/[^/]*$")
  if change.before and not change.after and core.files.type(entry) == "link" then
    change.after = file.empty or ""
  end
  if status and change.after ~= change.before and not storage.may_write(real) then
    fail("it is read-only")
  end
  return change
end

---Raises if a file cannot be understood.
---@param target SetupTarget
---@return SetupChange[] for the files that are not as they should be
function setup.plan(target)
  local all, changes = {}, {}
  for index, file in ipairs(setup.AGENTS[target.host].files()) do
    local is_understood, change = pcall(change_of, file, target, all)
    all[index] = is_understood and change or fail("%s: %s; no file was changed", file.path, change)
    changes[#changes + 1] = change.after ~= change.before and change or nil
  end
  return changes
end

---@param change SetupChange
local function remove_empty_folders(change)
  local folder = paths.parent(change.real)
  local own = change.folder and paths.resolve(change.folder)
  while own and paths.within(folder, own) and core.files.remove(folder) do
    folder = paths.parent(folder)
  end
end

---@param host string
---@param changes SetupChange[]
---@return string[] hints
function setup.apply(host, changes)
  local drafts, hints = {}, {}
  for index, change in ipairs(changes) do
    drafts[index] = { path = change.real, shown = change.path, contents = change.after }
    drafts[index].old, drafts[index].mode = change.old, change.mode
  end
  local home = paths.resolve(paths.parent(setup.AGENTS[host].files()[1].path))
  local writer <close> =
    writers.open({ workspace = home, trees = { "/" }, cancelled = loop.latch(), hints = hints })
  local ending = writer:commit(function()
    return new_batch(drafts, nil, "none")
  end)
  if ending.status ~= "done" then
    local why = ending.paths and "somebody else is changing " .. notes.names(ending.paths, home)
    local outcome = ending.is_partial and "some files were changed" or "no file was changed"
    fail("%s; %s", why or notes.failure(ending, home), outcome)
  end
  for _, change in ipairs(changes) do
    remove_empty_folders(change)
  end
  return hints
end

return setup
