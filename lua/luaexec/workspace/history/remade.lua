-- Whether a folder holds only what tools make again. src/supervisor/summed.c finds the candidates.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local git_index = require "luaexec.workspace.git.index"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"

local SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55"

-- A tool tags a folder as it makes it. A later tag may have been put among the user's files.
local TAGGED_WITHIN = 2 * 1000000000

---@param folder string
---@return boolean
local function is_tagged(folder)
  local tag = folder .. "/CACHEDIR.TAG"
  local made, tagged = core.files.birth(folder) or 0, core.files.birth(tag) or 0
  return made > 0
    and math.abs(tagged - made) < TAGGED_WITHIN
    and (disk.read(tag, #SIGNATURE) or ""):sub(1, #SIGNATURE) == SIGNATURE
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
return function(folder)
  return (folder:find("/node_modules$") or is_tagged(folder)) and not has_tracked_files(folder)
end
