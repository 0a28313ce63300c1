-- Whether a sandbox has any use for `sandbox.keys`. Most users sign nothing, and so pay nothing.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"
local repository = require "luaexec.workspace.repository"

local SIGNS = { "signingkey", "gpgsign", "defaultkeycommand" }

---@param config string?
---@return boolean
local function speaks_of_signing(config)
  config = (config or ""):lower()
  for _, word in ipairs(SIGNS) do
    if config:find(word, 1, true) then
      return true
    end
  end
  return false
end

---With a key of gpg's, `git commit -S` needs no setting.
---@param view View
---@return boolean
local function may_sign(view)
  for _, file in ipairs(view.home and view.home.settings or {}) do
    if file.tool == "git" and speaks_of_signing(file.text) then
      return true
    end
  end
  local top = repository.top(view.settings.workspace)
  local folder = top and repository.git_folder(top)
  local gpg_keys = paths.absolute((os.getenv("GNUPGHOME") or "~/.gnupg") .. "/private-keys-v1.d")
  return speaks_of_signing(folder and disk.read(folder .. "/config", repository.CONFIG_LIMIT))
    or speaks_of_signing(os.getenv("GIT_CONFIG_COUNT") and core.environment_text())
    or next(core.files.list((paths.resolve(gpg_keys))) or {}) ~= nil
end

---@param view View
---@return any
return function(view)
  local keys = view.settings.keys --[[@as table]]
  return keys.may_grow
    or keys.fetch and keys.fetch[1]
    or keys.push and keys.push[1]
    or keys.sign and may_sign(view)
end
