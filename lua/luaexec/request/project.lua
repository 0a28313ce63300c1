-- Learns the secrets that a project keeps in its own files, which its programs have to read.
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local notable = require "luaexec.workspace.notable"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"
local requests = require "luaexec.request.fields"
local tables = require "luaexec.base.tables"

local path_cache = lazy "luaexec.path_cache"
local secrets_in = lazy "luaexec.secrets.in_file"

local LARGEST_FILE, MOST_BYTES = 128 << 10, 512 << 10

---@class Project
---@field secrets core.Secret[]
---@field files table<string, string> the text of each working file that has any, by its real path
---@field installed string[] folders of packages

---A server searches again only when something has changed.
---@type { workspace: string, found: Notable, snapshot: PathSnapshot|false }?
local last

---What the last request's files came to, by their kind and text.
---@type table<string, core.Secret[]>
local parsed = {}

---@param eval Evaluation
---@return Notable
local function search(eval)
  local request = eval.request
  local workspace = request.workspace
  if
    not (last and last.workspace == workspace and last.snapshot and last.snapshot:is_current())
  then
    local snapshot <close> = last ~= nil and path_cache.record() -- one request alone gains nothing
    last = { workspace = workspace, found = notable.near_the_top(workspace), snapshot = snapshot }
  end
  local has_cwd, cwd = pcall(eval.cwd, eval)
  local line = table.concat(request.paths or { requests.line(request) }, " ")
  return notable.for_command(last.found, workspace, has_cwd and cwd or workspace, line)
end

---A file that the command cannot read is left out: redaction would confirm guesses at it.
---@param eval Evaluation
---@param may_read fun(path: string): boolean
---@return Project
return function(eval, may_read)
  local found = search(eval)
  local git = found.top and repository.git_folder(found.top)
  local candidates = { found.top and found.top .. "/.gitmodules", git and git .. "/config" }
  local project, room, known =
    { secrets = {}, files = {}, installed = found.installed }, MOST_BYTES, {}
  for _, written in ipairs(tables.append(candidates, found.secret_files)) do
    local path, name = paths.resolve(written), written:match("^.*/(.*)")
    local text = room > 0 and not project.files[path] and disk.read(path, LARGEST_FILE)
    if text then
      local key = name .. "/" .. text
      known[key], room = parsed[key] or secrets_in(text, name), room - #text
      if known[key][1] and may_read(path) then
        tables.append(project.secrets, known[key])
        project.files[path] = name ~= "config" and #text < LARGEST_FILE and text or nil
      end
    end
  end
  parsed = known
  return project
end
