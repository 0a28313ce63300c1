-- The secrets in one of a project's files, by its kind.
local lazy = require "luaexec.base.lazy"
local secrets = require "luaexec.secrets"

local add_dotenv = lazy "luaexec.secrets.dotenv"
local forms = lazy "luaexec.secrets.forms"
local scrub = lazy "luaexec.secrets.scrub"

---Remotes' URLs, and the headers that CI systems leave in a checkout.
---@param text string
---@param found core.Secret[]
local function add_remotes(text, found)
  for line in text:gmatch("[^\r\n]+") do
    local parts = secrets.inside((line:gsub('"', " ")))
    if parts then
      forms.add(found, "password", line, parts, true)
    end
  end
end

---@param text string
---@param name string the file's
---@return core.Secret[]
return function(text, name)
  local found = {}
  if name == "config" or name == ".gitmodules" then
    add_remotes(text, found)
  elseif name == ".npmrc" or name == ".yarnrc.yml" then
    for _, secret in ipairs(select(3, scrub(text, name))) do
      forms.add(found, "password", secret, { secret }, true)
    end
  else
    add_dotenv(text, found)
  end
  return found
end
