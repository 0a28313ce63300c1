-- `lx.git_paths`: what a commit has to write, and what would let a command run code at the next
-- `git` outside, as far as a fixed list of paths can say.
local paths = require "luaexec.base.paths"
local survey = require "luaexec.workspace.git.survey"
local tables = require "luaexec.base.tables"

---@class GitPaths
---@field write string[] git folders outside the workspace
---@field protect string[]
---@field folders string[] `.git` and every git folder that belongs to it

---@param workspace string
---@return GitPaths
return function(workspace)
  local found = survey.of(paths.folder(workspace, nil, "the workspace"))
  local protect = tables.append(found.own_files, found.named)
  return { write = found.write, protect = protect, folders = found.folders }
end
