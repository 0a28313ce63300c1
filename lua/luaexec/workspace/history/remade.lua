-- Whether a folder holds only what tools make again. src/supervisor/summed.c finds the candidates.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_index = require "luaexec.workspace.git.index"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"

local files = core.files

local remade = {}

local SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55"

-- A tool tags a folder as it makes it. A later tag may have been put among the user's files.
local TAGGED_WITHIN = 2 * 1000000000

---@param folder string
---@return boolean
local function is_tagged(folder)
  local tag = folder .. "/CACHEDIR.TAG"
  local made, tagged = files.birth(folder) or 0, files.birth(tag) or 0
  return made > 0
    and math.abs(tagged - made) < TAGGED_WITHIN
    and (disk.read(tag, #SIGNATURE) or ""):sub(1, #SIGNATURE) == SIGNATURE
end

---Any folder can be given the name, so it has to have a package in it, or nothing yet.
---@param folder string
---@return boolean
local function is_for_packages(folder)
  if not folder:find("/node_modules$") then
    return false
  end
  local is_bare = true
  for name in pairs(files.list(folder) or {}) do
    if name:find("^@") or files.type(("%s/%s/package.json"):format(folder, name)) then
      return true
    end
    is_bare = is_bare and name:find("^%.") ~= nil
  end
  return is_bare
end

---@param folder string
---@return boolean also if that cannot be told
local function has_tracked_files(folder)
  local top = repository.top(folder)
  if not top or top == folder then
    return top ~= nil
  end
  local dot_git = top .. "/.git"
  local own = repository.locate(top, repository.first_line(dot_git):match("^gitdir: (.+)"))
    or paths.resolve(dot_git)
  return git_index.may_list(own, paths.relative(folder, top) .. "/")
end

---@param folder string real
---@return boolean
function remade.is_folder(folder)
  return (is_for_packages(folder) or is_tagged(folder)) and not has_tracked_files(folder)
end

---What git tracked before a request changed its records.
---@class FormerGit
---@field workspace string
---@field offset integer how much of the journal has been taken in
---@field removed string[] the real tops of the working trees whose `.git` has gone
---@field indexes table<string, Note> by path: the first note of each
local FormerGit = {}
FormerGit.__index = FormerGit

local TAKES_AWAY = { remove = true, move = true, exchange = true }

---@param note Note
function FormerGit:take(note)
  local path = note.path
  if path:sub(-4) == ".git" and TAKES_AWAY[note.kind] and note.type then
    table.insert(self.removed, paths.parent(paths.follow_way(path, self.workspace)))
  elseif path:find(".git/", 1, true) and git_index.is_one(path:match("[^/]*$")) then
    self.indexes[path] = self.indexes[path] or note
  end
end

---@param folder string real
---@return boolean also if that cannot be told
function FormerGit:may_have_tracked(folder)
  for _, top in ipairs(self.removed) do
    if paths.within(folder, top) then
      return true
    end
  end
  local top = repository.top(folder)
  local start = top and paths.relative(folder, top) .. "/"
  for _, note in pairs(self.indexes) do
    if start and note.type and (not note.kept or git_index.file_may_list(note.kept, start)) then
      return true
    end
  end
  return false
end

---@param workspace string
---@return FormerGit
function remade.former_git(workspace)
  return setmetatable({ workspace = workspace, offset = 0, removed = {}, indexes = {} }, FormerGit)
end

return remade
