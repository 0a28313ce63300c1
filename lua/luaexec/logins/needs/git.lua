-- The remotes that a git command will talk to.
local git_options = require "luaexec.base.git_options"
local git_syntax = require "luaexec.workspace.git_syntax"
local paths = require "luaexec.base.paths"
local read_words = require "luaexec.logins.needs.words"
local repository = require "luaexec.workspace.repository"
local ssh = require "luaexec.logins.ssh"
local tables = require "luaexec.base.tables"
local target = require "luaexec.net.target"
local url = require "luaexec.logins.url"

local git = {}

local BEFORE_SUBCOMMAND = "-C " .. git_options
local VALUED = [[
  -b -c -j -o -X --branch --config --deepen --depth --exec --filter --jobs --name --negotiation-tip
  --origin --push-option --receive-pack --reference --reference-if-able --refmap --repo
  --separate-git-dir --server-option --shallow-exclude --shallow-since --strategy --strategy-option
  --template --upload-pack
]]

---One repository, as a line's commands find it.
---@class Remotes
---@field survey Survey
---@field folder string
---@field settings GitSettings
---@field added table<string, string> the remotes that the line will have made
local Remotes = {}
Remotes.__index = Remotes

---@param survey Survey
---@param folder string real, though the line may have yet to make it
---@return Remotes
function git.remotes(survey, folder)
  local clone = paths.holder(folder, tables.sorted_keys(survey.clones))
  folder = clone and "/" or paths.existing(folder)
  local self = { survey = survey, folder = folder, settings = survey:git_settings(folder) }
  self.added = tables.overlay({ origin = survey.clones[clone] }, survey.added_remotes)
  return setmetatable(self, Remotes)
end

---@param written string
---@param key "insteadof"|"pushinsteadof"
---@return string? by the longest rule that fits
function Remotes:rewritten(written, key)
  local best, length = nil, -1
  for _, setting in ipairs(self.settings) do
    local base, prefix = setting.key:match("^url%.(.*)%." .. key .. "$"), setting.value
    if base and #prefix > length and written:sub(1, #prefix) == prefix then
      best, length = base .. written:sub(#prefix + 1), #prefix
    end
  end
  return best
end

---@param name string a remote's, or an address
---@param use "fetch"|"push"
---@return string[]
---@return boolean is_configured
function Remotes:addresses(name, use)
  local added = self.added[name]
  local for_push = use == "push" and self.settings:all("remote." .. name .. ".pushurl") or {}
  local usual = added and { added } or self.settings:all("remote." .. name .. ".url")
  local found = for_push[1] and for_push or use == "push" and usual[1] and usual
  found = found or { usual[1] or name }
  for index, written in ipairs(found) do
    found[index] = use == "push" and not for_push[1] and self:rewritten(written, "pushinsteadof")
      or self:rewritten(written, "insteadof")
      or written
  end
  return found, not added and found[1] ~= name
end

---@return string[]
function Remotes:names()
  local names = tables.copy(self.added)
  for _, setting in ipairs(self.settings) do
    names[setting.key:match("^remote%.(.+)%.url$") or ""] = true
  end
  names[""] = nil
  return tables.sorted_keys(names)
end

---@param use "fetch"|"push"
---@return string name
function Remotes:usual(use)
  local argv = { "git", "-C", self.folder, "symbolic-ref", "-q", "--short", "HEAD" }
  local _, said = self.survey.outside:run(argv, { timeout = 10 })
  local settings, branch, names = self.settings, "branch." .. said:match("[^\n]*"), self:names()
  local for_push = settings:get(branch .. ".pushremote") or settings:get("remote.pushdefault")
  return use == "push" and for_push
    or settings:get(branch .. ".remote")
    or not names[2] and names[1]
    or "origin"
end

---@param remote Url
---@return Target
function Remotes:place_of(remote)
  return remote.scheme == "ssh" and ssh.resolve(self.survey.outside, self.settings, remote)
    or { host = remote.host, port = url.port(remote) }
end

---@param remote Url
---@param use "fetch"|"push"
---@param is_configured boolean
---@param is_wildcard boolean? it has no path so as to stand for every repository on its host
function Remotes:add_url(remote, use, is_configured, is_wildcard)
  local needs, to = self.survey.needs, self:place_of(remote)
  local place = target.format(to.host, to.port)
  needs:open(place, is_configured or to.host ~= remote.host:lower())
  if not remote.path:find("^/*[^/?#]") and not is_wildcard and not is_configured then
    return -- a lock file must not get the login for a whole host
  elseif remote.scheme == "ssh" then
    needs:log_in_by_ssh(use, remote, place)
  elseif remote.scheme:find("^http") then
    local user = remote.user and not remote.password and #remote.user < 20 and remote.user -- no token
    local plain = remote.scheme .. "://" .. target.format(remote.host, remote.port)
    local login = { kind = "git", place = place, url = plain .. remote.path:match("^[^?#]*") }
    login.user, login.folder, login.may_write = user or nil, self.folder, use == "push" or nil
    needs:log_in(login)
  end
end

---@param name string a remote's, or an address
---@param use "fetch"|"push"
---@param with_neighbours any for submodules that are not known until it has been fetched
function Remotes:add(name, use, with_neighbours)
  local addresses, is_configured = self:addresses(name, use)
  for _, written in ipairs(addresses) do
    local remote = url.of_remote(written)
    if remote then
      self:add_url(remote, use, is_configured)
    end
    if remote and with_neighbours then
      remote.path = ""
      self:add_url(remote, "fetch", is_configured, true)
    end
  end
end

---@param base string
---@param relative string which starts with ./ or ../
---@return string
local function beside(base, relative)
  base = base:gsub("/$", "") .. "/"
  for step in relative:gmatch("[^/]+") do
    base = step == ".." and base:gsub("[^/:]*/$", "") or step == "." and base or base .. step .. "/"
  end
  return base:sub(1, -2)
end

---@param settings { key: string, value: any }[]
---@param with_neighbours any
function Remotes:add_submodules(settings, with_neighbours)
  local base
  for _, setting in ipairs(settings) do
    local written = setting.key:find("^submodule%..+%.url$") and tostring(setting.value)
    if written and written:find("^%.%.?/") then
      base = base or self:addresses(self:usual("fetch"), "fetch")[1]
      written = beside(base, written)
    end
    if written then
      self:add(written, "fetch", with_neighbours)
    end
  end
end

---@param words Words
---@return any
local function recurses(words)
  return words.options["--recursive"] or words.options["--recurse-submodules"]
end

---@param self Remotes
---@param words Words
local function for_fetch(self, words)
  local is_all = words.options["--all"] or words[1] == ""
  local names = is_all and self:names()
    or words.options["--multiple"] and words
    or { words[1] or self:usual("fetch") }
  for _, name in ipairs(names) do
    self:add(name, "fetch")
  end
  self:add_submodules(self.settings)
end

---@param self Remotes
---@param words Words
local function for_push(self, words)
  local name = words[1] or words.options["--repo"]
  self:add(type(name) == "string" and name ~= "" and name or self:usual("push"), "push")
end

local SUBCOMMANDS = { fetch = for_fetch, pull = for_fetch, push = for_push }

---@param self Remotes
---@param words Words
function SUBCOMMANDS.clone(self, words)
  self:add(words[1] or "", "fetch", recurses(words))
end

---@param self Remotes
---@param words Words
SUBCOMMANDS["ls-remote"] = function(self, words)
  self:add(words[1] or self:usual("fetch"), "fetch")
end

---@param self Remotes
---@param words Words
function SUBCOMMANDS.remote(self, words)
  for _, name in
    ipairs(words[2] and { table.unpack(words, 2, math.min(#words, 32)) } or self:names())
  do
    self:add(name, "fetch")
  end
end

---@param self Remotes
---@param words Words
function SUBCOMMANDS.submodule(self, words)
  if words[1] == "add" then
    return self:add_submodules({ { key = "submodule.new.url", value = words[2] or "" } })
  end
  local top = repository.top(self.folder) or self.folder
  self:add_submodules(self.settings, recurses(words))
  self:add_submodules(
    git_syntax.parse(self.survey:project_file(top .. "/.gitmodules")),
    recurses(words)
  )
end

---@param self Remotes
---@param words Words
function SUBCOMMANDS.lfs(self, words)
  local use = words[1] == "push" and "push" or "fetch"
  self:add(words[2] or self:usual(use), use)
  self:add(self.settings:get("lfs.url") or "", use)
end

---@param survey Survey
---@param command rules.Command
---@return string? subcommand
---@return Words
---@return string folder
local function read(survey, command)
  local before, rest = read_words(command, 2, BEFORE_SUBCOMMAND, 1)
  local named, more = before.options["-C"], before[1] == "pull" and " -s" or ""
  local folder = type(named) == "string" and paths.absolute(named, survey.folder) or survey.folder
  return before[1], read_words(command, rest, VALUED .. more), (paths.resolve(folder))
end

---Notes a remote that the line itself is about to add, or to clone.
---@param survey Survey
---@param command rules.Command
function git.watch(survey, command)
  local subcommand, words, folder = read(survey, command)
  if subcommand == "remote" and (words[1] == "add" or words[1] == "set-url") and words[3] then
    survey.added_remotes[words[2]] = words[3]
  elseif subcommand == "clone" and words[1] then
    local name = words[2] or words[1]:gsub("/*$", ""):gsub("/?%.git$", ""):match("[^/:]*$")
    if name ~= "" then
      survey.clones[paths.resolve(paths.absolute(name, folder))] = words[1]
    end
  end
end

---@param survey Survey
---@param command rules.Command
function git.add(survey, command)
  local subcommand, words, folder = read(survey, command)
  if SUBCOMMANDS[subcommand] then
    SUBCOMMANDS[subcommand](git.remotes(survey, folder), words)
  end
end

return git
