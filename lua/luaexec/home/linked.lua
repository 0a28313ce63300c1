-- The links that a manager of dotfiles or of skills puts in one of the user's folders.
local memo = require "luaexec.base.memo"
local paths = require "luaexec.base.paths"
local places_of = require "luaexec.home.places"

local linked = {}

---Deeper ones are left: they may have come with somebody else's skill.
---@param folder string absolute
---@return string[]
function linked.entries(folder)
  local links = {}
  for _, link in ipairs(paths.links_in((paths.resolve(folder)))) do
    links[#links + 1] = utf8.len(link:match("^.*/(.*)")) and link or nil
  end
  return links
end

---@type fun(workspace: string): string[]
local real_logins = memo(function(workspace)
  local logins = places_of({ tools = {}, workspace = workspace }):all("secrets")
  for index, written in ipairs(logins) do
    logins[index] = paths.resolve(written)
  end
  return logins
end)

---@param target string real
---@param workspace string
---@return boolean
local function exposes_a_login(target, workspace)
  for _, login in ipairs(real_logins(workspace)) do
    if paths.within(login, target) or paths.within(target, login) then
      return true
    end
  end
  return false
end

---@param path string absolute
---@param workspace string where a link may be a command's, and so opens nothing
---@return boolean whether it leads to a file or a folder that is fit to be read
function linked.may_open(path, workspace)
  local target, type, links = paths.resolve(path)
  return (type == "file" or type == "directory")
    and paths.avoids(path, { workspace })
    and not (links and links[1] and exposes_a_login(target, workspace))
end

---@param path string absolute
---@param workspace string
---@return boolean whether it leads to a part of the workspace, and not to all of it
function linked.leads_into(path, workspace)
  local target = paths.resolve(path)
  return target ~= workspace and paths.within(target, workspace)
end

return linked
