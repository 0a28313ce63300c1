-- For `agent`: asks git about a repository, from a sandbox that can change nothing.
local paths = require "luaexec.policies.agent.work.paths"

local repository = {}

---@class agent.Repository
---@field case agent.Case
---@field top string real, of its working tree
---@field git_folder string
---@field options string[] that name it, if git would not find it
local Repository = {}
Repository.__index = Repository

local GIT = "env LC_ALL=C git -c core.fsmonitor=false -c core.quotePath=false --no-optional-locks "

---@param case agent.Case
---@param top string
---@param git_folder string
---@param options string[]?
---@return agent.Repository
function repository.new(case, top, git_folder, options)
  local self = { case = case, top = top, git_folder = git_folder, options = options or {} }
  return setmetatable(self, Repository)
end

---The one that git would find from a folder.
---@param case agent.Case
---@param folder string real
---@return agent.Repository?
function repository.around(case, folder)
  return case:remember("repository " .. folder, function()
    local dot_git = paths.join(folder, ".git")
    if case:stat(dot_git) then
      return repository.new(case, folder, dot_git)
    elseif case:stat(folder .. "/HEAD") and case:stat(folder .. "/objects/info") then
      return repository.new(case, folder, folder)
    end
    return folder ~= "/" and repository.around(case, (paths.split(folder))) or nil
  end)
end

---@class agent.Query
---@field [integer] string further arguments
---@field folder? string in which git starts, if not at the top
---@field input? string

---@param words string
---@param query agent.Query?
---@return string? output nil if git fails
function Repository:ask(words, query)
  local argv = {}
  for word in GIT:gmatch("%S+") do
    argv[#argv + 1] = word
  end
  table.move(self.options, 1, #self.options, #argv + 1, argv)
  for word in words:gmatch("%S+") do
    argv[#argv + 1] = word
  end
  query = query or {}
  table.move(query, 1, #query, #argv + 1, argv)
  return self.case.command:probe(argv, query.folder or self.top, query.input)
end

---As ask(), for output in records that end with a NUL. If git cannot tell, there may be work.
---@param words string
---@param query agent.Query?
---@return fun(): string?
function Repository:records(words, query)
  local output = self:ask(words, query)
  if not output and self:is_old() then
    self.case.doubt = "git cannot tell what is committed in " .. self.case:name(self.top)
  end
  return (output or ""):gmatch("[^\0]+")
end

---@param name string
---@return string? hash if the name is that of a commit or a tree
function Repository:resolve(name)
  local hash =
    self:ask("rev-parse -q --verify --end-of-options", { name == "-" and "@{-1}" or name })
  return hash and hash:match("^%x+")
end

---In a container, a folder of the image is born again when it is first written, as `.git` soon is.
---@return boolean whether it was there before the request
function Repository:is_old()
  local found = self.case:stat(self.git_folder)
  local inner = found and not found.is_old and self.case:stat(self.git_folder .. "/objects/info")
  return found ~= nil and found.is_old or inner and inner.is_old or false
end

---@return boolean whether it is a linked working tree, or a submodule
function Repository:is_linked()
  local found = self.case:stat(self.git_folder)
  return found ~= nil and found.type == "file"
end

---@return boolean whether it was not a command that made it
function Repository:is_the_users()
  local head = not self:is_linked() and self.git_folder .. "/HEAD"
  local original, made = self.case.command:original(head or self.git_folder)
  return not made and (self:is_old() or original ~= nil and original.is_recorded)
end

---@param text string
---@param path string relative to the top, for its filters
---@return string? blob the hash that git would give it
function Repository:hash(text, path)
  local hash = self:ask("hash-object --stdin", { "--path=" .. path, input = text })
  return hash and hash:match("^%x+")
end

---@param blob string?
---@param path string relative to the top
---@param revisions string[] as `git log` takes them
---@return boolean whether one of their commits has that blob at that path
function Repository:has_had(blob, path, revisions)
  if not blob or not self:ask("cat-file -e", { blob }) then
    return false -- which spares a search through all of the history
  end
  local query = table.move(revisions, 1, #revisions, 2, { "--find-object=" .. blob })
  table.move({ "--", ":(literal)" .. path }, 1, 2, #query + 1, query)
  return (self:ask("log -1 -m -s --full-history --format=%H", query) or "") ~= ""
end

---@param names string[] such as "HEAD:a.c"
---@return table<string, string> the contents of those blobs that exist, unless they are too large
function Repository:blobs(names)
  local output = names[1] and self:ask("cat-file --batch", { input = table.concat(names, "\n") })
  if not output then
    return {}
  end
  local blobs, at = {}, 1
  for _, name in ipairs(names) do
    local stop = output:find("\n", at, true) or #output
    local size = tonumber(output:sub(at, stop):match("^%x+ %l+ (%d+)\n") or "")
    blobs[name], at = size and output:sub(stop + 1, stop + size), stop + (size and size + 2 or 1)
  end
  return blobs
end

return repository
