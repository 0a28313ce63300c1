-- The secrets in a request's workspace. A server searches again only when something has changed.
local lazy = require "luaexec.base.lazy"
local learn = require "luaexec.workspace.secrets"
local requests = require "luaexec.request.fields"

local path_cache = lazy "luaexec.path_cache"

---@type { workspace: string, learned: Learned, snapshot: PathSnapshot|false }?
local last

---@param eval Evaluation
---@return Learned
return function(eval)
  local request = eval.request
  local workspace = request.workspace
  if
    not (last and last.workspace == workspace and last.snapshot and last.snapshot:is_current())
  then
    local snapshot <close> = last ~= nil and path_cache.record() -- one request alone gains nothing
    last = { workspace = workspace, learned = learn.near_the_top(workspace), snapshot = snapshot }
  end
  local has_cwd, cwd = pcall(eval.cwd, eval)
  local line = table.concat(request.paths or { requests.line(request) }, " ")
  return learn.for_command(last.learned, workspace, has_cwd and cwd or workspace, line)
end
