-- The links in one of the user's folders, as a manager of dotfiles or of skills makes them.
-- Deeper links are left: they may have come with somebody else's skill.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local places_of = require "luaexec.home.places"

---@param target string
---@param secrets string[]
---@return boolean
local function exposes(target, secrets)
  for _, written in ipairs(secrets) do
    local secret = paths.resolve(written)
    if paths.within(secret, target) or paths.within(target, secret) then
      return true
    end
  end
  return false
end

---@param folder string absolute
---@param workspace string where a link may be a command's, and so opens nothing
---@return string[] safe those that lead to no login, and to nothing that holds one
---@return string[] links all of them
return function(folder, workspace)
  local real, safe, links = paths.resolve(folder), {}, {}
  for name, type in pairs(core.files.list(real) or {}) do
    links[#links + 1] = type == "link" and paths.join(real, name) or nil
  end
  local logins = links[1] and places_of({ tools = {}, workspace = workspace }):all("secrets") or {}
  for _, link in ipairs(links) do
    local target, type = paths.resolve(link)
    local is_safe = type and paths.avoids(link, { workspace }) and not exposes(target, logins)
    safe[#safe + 1] = is_safe and link or nil
  end
  return safe, links
end
