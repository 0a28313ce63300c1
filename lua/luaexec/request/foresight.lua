-- Works out which protected files a git command would change, by asking git. It looks at the usual
-- forms of each verb; what it misses is still stopped at the write.
local core = require "luaexec.core"
local git_line = require "luaexec.supervisor.git_line"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@class WorkingTree
---@field top string
---@field git string[] the start of an argv
---@field run fun(argv: string[]): string? gives its output, if it succeeds
---@field is_protected fun(path: string): any

---@class Foresight: GitArguments, WorkingTree
---@field folder string in which git starts
---@field found table<string, true> absolute paths
local Foresight = {}
Foresight.__index = Foresight

local NAMES = " -z --name-only --no-renames --ignore-submodules"

---@param names string options
---@return string? value of the first that is given
function Foresight:option(names)
  for name in names:gmatch("%S+") do
    if self.options[name] then
      return self.options[name][1]
    end
  end
end

---@param words string
---@param revisions string[]?
---@param pathspecs string[]?
---@return string? output
function Foresight:ask(words, revisions, pathspecs)
  local argv = tables.copy(self.git)
  for word in words:gmatch("%S+") do
    argv[#argv + 1] = word
  end
  tables.append(argv, revisions)
  return self.run(pathspecs and tables.append(tables.append(argv, { "--" }), pathspecs) or argv)
end

---@param words string for git to list files
---@param revisions string[]?
---@param pathspecs string[]?
---@return table<string, true>? protected those among them; nil if git fails
function Foresight:list(words, revisions, pathspecs)
  local listed, protected = self:ask(words, revisions, pathspecs or {}), {}
  for name in (listed or ""):gmatch("[^\0]+") do
    local path = paths.join(self.top, name)
    protected[path] = not name:find("/$") and self.is_protected(path) and true or nil
  end
  return listed and protected
end

---@param files table<string, true>?
---@return boolean whether git could tell
function Foresight:add(files)
  self.found = tables.overlay(self.found, files)
  return files ~= nil
end

---@param from string
---@param to string
function Foresight:between(from, to)
  return self:list("diff-tree -r" .. NAMES, { from, to })
end

---The files that differ from a commit's, or that git has not looked at since they were touched.
---@param commit string
---@param pathspecs string[]?
function Foresight:unlike(commit, pathspecs)
  return self:list("diff-index" .. NAMES, { commit }, pathspecs)
end

---@param commit string
function Foresight:staged_unlike(commit)
  return self:list("diff-index --cached" .. NAMES, { commit })
end

---@param how string options of `git log`
---@param revisions string[]
function Foresight:touched_by(how, revisions)
  return self:list("log --format= --no-show-signature --root " .. how .. NAMES, revisions)
end

---@param options string[] of `git ls-files`
---@param pathspecs string[]
function Foresight:files(options, pathspecs)
  return self:list("ls-files -z --full-name", options, pathspecs)
end

---@param range string
---@return boolean
function Foresight:is_empty(range)
  return self:ask("rev-list -1", { range }, {}) == ""
end

---@param name string a file in the git folder
---@return string
function Foresight:state(name)
  local path = self:ask("rev-parse --git-path " .. name)
  return path and self.run({ "cat", "--", (path:gsub("\n$", "")) }) or ""
end

---@param first integer?
---@return string[] the operands from there on, and the paths
function Foresight:rest(first)
  return tables.append(table.move(self.operands, first or 1, #self.operands, 1, {}), self.paths)
end

---@param name string?
---@return string?
local function revision(name)
  return name == "-" and "@{-1}" or name
end

---For a missing branch, git takes a remote's of that name.
---@param name string?
---@return boolean whether there is such a commit
function Foresight:move_to(name)
  local is_forced = self:option("-f --force --discard-changes -m --merge") -- a merge resets first
  local function changes(commit)
    return is_forced and self:unlike(commit) or self:between("HEAD", commit)
  end
  if not name then
    return self:add(is_forced and changes("HEAD") or {})
  elseif self:add(changes(name) or self:staged_unlike(name)) then -- HEAD may be unborn
    return true
  end
  local refs = self:ask("for-each-ref --format=%(objectname)", { "refs/remotes/*/" .. name })
  local guessed = refs and refs:match("%x+")
  return guessed ~= nil and self:add(changes(guessed) or self:staged_unlike(guessed))
end

---@param source string? by default, the index
---@param pathspecs string[]
---@param removes boolean? what the source lacks
function Foresight:restore(source, pathspecs, removes)
  local words = source and "diff-index" .. (removes and "" or " --diff-filter=a") or "diff-files"
  self:add(pathspecs[1] and self:list(words .. NAMES, { source }, pathspecs))
end

---@param verb string
function Foresight:autostash(verb)
  local changed = not self:option("--no-autostash") and self:unlike("HEAD") or {}
  local is_on = next(changed)
    and (self:option("--autostash") or self:ask(("config --bool %s.autoStash"):format(verb)))
  self:add(is_on and is_on ~= "false\n" and changed or nil)
end

---@param name string of a to-do list
function Foresight:resume(name)
  local commits = {}
  for commit in ("\n" .. self:state(name)):gmatch("\n[prefs]%l* (%x%x%x%x+)") do
    commits[#commits + 1] = commit
  end
  self:add(commits[1] and self:touched_by("--no-walk", commits))
  self:add(self:option("--skip") and self:unlike("HEAD") or nil)
end

local VERBS = {}

---@param self Foresight
function VERBS.switch(self)
  if self:option("--orphan") then
    self:add(self:files({}, { ":/" }))
  else
    self:move_to(revision(self.operands[1]))
  end
end

---@param self Foresight
function VERBS.checkout(self)
  local name, has_paths = revision(self.operands[1]), self.paths and self.paths[1]
  if has_paths or self.operands[2] or not self:move_to(name) then
    local is_source = name and (has_paths or self:ask("rev-parse --verify", { name .. "^{tree}" }))
    local source = is_source and name or nil
    self:restore(source, self:rest(source and 2), self:option("--no-overlay") ~= nil)
  end
end

---@param self Foresight
function VERBS.restore(self)
  local is_staged = self:option("-S --staged")
  if not is_staged or self:option("-W --worktree") then
    local source = self:option("-s --source") or is_staged and "HEAD"
    self:restore(source, self:rest(), not self:option("--overlay"))
  end
end

---@param self Foresight
function VERBS.reset(self)
  local commit = self.operands[1] or "HEAD"
  self:add(
    self:option("--hard") and self:unlike(commit)
      or self:option("--merge") and self:staged_unlike(commit)
      or self:option("--keep") and self:between("HEAD", commit)
  )
end

---@param self Foresight
function VERBS.merge(self)
  if self:option("--abort") then
    self:add(self:staged_unlike("HEAD"))
    return
  elseif self:option("--continue") or self:option("-s --strategy") == "ours" then
    return
  end
  for _, name in ipairs(self.operands[1] and self.operands or { "@{upstream}" }) do
    local other = assert(revision(name))
    local differing = self:between("HEAD", other) or {}
    local theirs = next(differing) and self:list("diff" .. NAMES, { "HEAD..." .. other })
    for path in pairs(differing) do
      self.found[path] = self.found[path] or not theirs or theirs[path]
    end
  end
  self:autostash("merge")
end

-- With these, a rebase makes its commits anew although the branch is up to date.
local REPLAYS = "-i --interactive -x --exec -f --force-rebase --no-ff --signoff --root"

---A rebase goes to the new base, and there makes each of the branch's changes again.
---@param self Foresight
function VERBS.rebase(self)
  if self:option("--continue --skip") then
    return self:resume("rebase-merge/git-rebase-todo")
  elseif self:option("--abort") then
    self:add(self:unlike(self:state("rebase-merge/orig-head"):match("%x+") or "ORIG_HEAD"))
    return
  end
  local is_root = self:option("--root")
  local upstream = revision(self.operands[1]) or "@{upstream}"
  local branch, onto = self.operands[is_root and 1 or 2] or "HEAD", self:option("--onto")
  self:add(self:touched_by("", { is_root and branch or upstream .. ".." .. branch }))
  self:add(not self:option("--keep-base") and self:between("HEAD", onto or upstream) or nil)
  local stays = next(self.found)
    and not self:option(REPLAYS)
    and (self:option("--keep-base") or self:is_empty(branch .. ".." .. upstream))
    and (not onto or self:is_empty(onto .. "..." .. upstream))
  if stays then
    self.found = self:between("HEAD", branch) or {}
  end
  self:autostash("rebase")
end

---To skip or abort, git starts a `git reset`.
---@param self Foresight
function VERBS.revert(self)
  if self:option("--continue --skip") then
    self:resume("sequencer/todo")
  elseif self.operands[1] then
    self.operands[1] = revision(self.operands[1])
    local merges = self:option("-m --mainline") and " --diff-merges=first-parent" or ""
    self:add(self:touched_by("--no-walk" .. merges, self.operands))
  end
end
VERBS["cherry-pick"] = VERBS.revert

---@param self Foresight
function VERBS.stash(self)
  local action = self.operands[1] or "push"
  if action == "push" or action == "save" then
    local pathspecs = action == "push" and self:rest(2) or {}
    pathspecs[1] = pathspecs[1] or ":/"
    self:add(
      self:option("-S --staged") and self:staged_unlike("HEAD") or self:unlike("HEAD", pathspecs)
    )
    local others = self:option("-a --all") and { "-o" }
      or self:option("-u --include-untracked") and { "-o", "--exclude-standard" }
    self:add(others and self:files(others, pathspecs))
  elseif action == "pop" or action == "apply" or action == "branch" then
    local stash = (self.operands[action == "branch" and 3 or 2] or "0"):gsub("^%d+$", "stash@{%0}")
    self:add(self:between(stash .. "^", stash))
    self:add(self:list("ls-tree -r -z --name-only --full-tree", { stash .. "^3" }))
  end
end

---@param self Foresight
function VERBS.clean(self)
  local options = { "-o", self:option("-X") and "-i" or nil }
  options[#options + 1] = not self:option("-x") and "--exclude-standard" or nil
  options[#options + 1] = not (self:option("-d -X") or self:rest()[1]) and "--directory" or nil
  for _, pattern in ipairs(tables.append(self.options["-e"] or {}, self.options["--exclude"])) do
    options[#options + 1] = "--exclude=" .. pattern
  end
  self:add(not self:option("-n -i --interactive") and self:files(options, self:rest()) or nil)
end

---@param self Foresight
function VERBS.rm(self)
  local removes = self:rest()[1] and not self:option("-n --cached")
  self:add(removes and self:files({}, self:rest()) or nil)
end

---No answer lets a folder with protected files move.
---@param self Foresight
function VERBS.mv(self)
  local named = {}
  for index, name in ipairs(not self:option("-n") and self:rest() or {}) do
    named[index] = paths.resolve(name:find("^/") and name or paths.join(self.folder, name))
  end
  local target = table.remove(named)
  for _, source in ipairs(named) do
    local into = core.files.type(target) == "directory"
    local ends = { source, into and paths.join(target, source:match("[^/]*$")) or target }
    for _, path in ipairs(core.files.type(source) == "file" and ends or {}) do
      self.found[path] = self.is_protected(path) and true or nil
    end
  end
end

---A cone has its folders, and the files that lie directly in the folders above them.
---@param path string
---@param folders string[]
---@return boolean
function Foresight:is_in_cone(path, folders)
  for _, name in ipairs(folders) do
    local folder = paths.resolve(paths.join(self.folder, name))
    if paths.within(path, folder) or paths.within(folder, paths.parent(path)) then
      return true
    end
  end
  return paths.parent(path) == self.top
end

---@param self Foresight
VERBS["sparse-checkout"] = function(self)
  local action, folders = self.operands[1], self:rest(2)
  local is_plain = not self:option("--no-cone --stdin") and not table.concat(folders):find("[*!]")
  local narrows = action == "set" or action == "init" and self:state("info/sparse-checkout") == ""
  if is_plain and (narrows or action == "add" or action == "disable") then
    for path in pairs(self:files({}, { ":/" }) or {}) do
      local is_wanted = action == "disable" or self:is_in_cone(path, folders)
      local is_there = core.files.type(path) ~= nil
      self.found[path] = is_wanted ~= is_there and (is_wanted or narrows) or nil
    end
  end
end

---git does not write what a sparse checkout leaves out.
function Foresight:drop_left_out()
  local listed = next(self.found) and self:ask("ls-files -z -t --full-name", {}, { ":/" })
  for name in ("\0" .. (listed or "")):gmatch("\0S ([^\0]+)") do
    local path = paths.join(self.top, name)
    self.found[path] = self.found[path] and core.files.type(path) and true or nil
  end
end

local PICKING = "-m --mainline -X --strategy --strategy-option --cleanup"

-- Each verb's options that take a value.
local VALUED = {
  switch = "-c -C --create --force-create --orphan --conflict",
  checkout = "-b -B --orphan --conflict",
  restore = "-s --source --conflict",
  merge = "-m -F -s -X --message --file --strategy --strategy-option --cleanup --into-name",
  rebase = "-s -x -C -X --onto --exec --strategy --strategy-option --empty --whitespace",
  revert = PICKING,
  ["cherry-pick"] = PICKING,
  stash = "-m --message",
  clean = "-e --exclude",
}

-- With these git changes no file, or only those that the argv does not tell.
local UNTOLD = "-h --help --dry-run -p --patch --pathspec-from-file --quit --edit-todo "
  .. "--show-current-patch"

---@param line GitLine
---@param tree WorkingTree
---@return string[] files absolute
return function(line, tree)
  local given = git_line.arguments(line.words, tables.set(VALUED[line.verb] or ""))
  local self = setmetatable(tables.overlay(given, tree), Foresight)
  self.folder, self.found = line.folder, {}
  if VERBS[line.verb] and not self:option(UNTOLD) then
    VERBS[line.verb](self)
  end
  if line.verb ~= "sparse-checkout" then
    self:drop_left_out()
  end
  return tables.sorted_keys(self.found)
end
