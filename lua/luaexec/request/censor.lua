-- What of a workspace's changes may reach a model: no path that its commands could not read, and no
-- secret.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local env = require "luaexec.request.env"
local glob = require "luaexec.base.glob"
local loop = require "luaexec.base.loop"
local notable = require "luaexec.workspace.notable"
local paths = require "luaexec.base.paths"
local secrets_in = require "luaexec.secrets.in_file"
local tables = require "luaexec.base.tables"

local LARGEST_SECRET_FILE = 128 << 10

local censor = {}

---A view knows only what a pattern matches now, and a history has files that are gone.
---@param context Context
---@return fun(path: string): boolean is_visible of a path relative to the workspace
function censor.sight(context)
  local view, workspace, patterns = context:view(), context.eval.request.workspace, {}
  for _, written in ipairs(view and view.settings.hide or {}) do
    patterns[#patterns + 1] = glob.is_pattern(written)
        and paths.resolve(paths.absolute(written, workspace))
      or nil
  end
  return function(relative)
    local path = relative == "." and workspace or paths.join(workspace, relative)
    loop.share()
    for _, pattern in ipairs(patterns) do
      if glob.covers(pattern, path) then
        return false
      end
    end
    return not view or view:granted(path)
  end
end

---@generic T: { path: string, from: string? }
---@param changes T[]
---@param is_visible fun(path: string): boolean
---@return T[]
function censor.visible(changes, is_visible)
  local visible = core.json.list()
  for _, change in ipairs(changes) do
    local is_shown = is_visible(change.path) and (not change.from or is_visible(change.from))
    visible[#visible + 1] = is_shown and change or nil
  end
  return visible
end

---A file of secrets that has changed holds some that the workspace has no longer, or not yet.
---@param changes KeptChange[]
---@param read fun(version: Version, limit: integer): string?
---@param found core.Secret[]
local function add_secrets(changes, read, found)
  for _, change in ipairs(changes) do
    for _, path in ipairs({ change.path, change.from }) do
      local name = path:match("[^/]*$")
      local is_of_git = name == ".gitmodules" or name == "config" and path:find("%.git/")
      local versions = (is_of_git or notable.holds_secrets(name)) and { change.old, change.new }
      for _, version in pairs(versions or {}) do
        local text = version.type == "file" and read(version, LARGEST_SECRET_FILE)
        tables.append(found, text and secrets_in(text, name) or nil)
      end
    end
  end
end

---@param context Context
---@param set ChangeSet
---@param later KeptChange[][]? of the requests since, which may have replaced a secret that it shows
---@return ChangeSet
function censor.change_set(context, set, later)
  local is_visible = censor.sight(context)
  local shown = { changes = censor.visible(set.changes, is_visible), read = set.read }
  local found = env.secret_forms(env.of_host(), context:variables(), context:project().secrets)
  for _, changes in ipairs(tables.append({ set.changes }, later)) do
    add_secrets(censor.visible(changes, is_visible), set.read, found)
  end
  local secrets = found[1] and core.secrets(found)
  function shown.redact(text)
    return secrets and capture.redact(text, secrets) or text
  end
  return shown
end

return censor
