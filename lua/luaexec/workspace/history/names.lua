-- Finds the other names of files that have several. It looks through the whole workspace.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local storage = require "luaexec.storage"

---@param workspace string
---@param inodes table<integer, any>
---@return table<string, core.Stat> the files with one of those numbers, by relative path
return function(workspace, inodes)
  local found, pending = {}, { next(inodes) and "" or nil }
  for _, prefix in ipairs(pending) do
    local folder = workspace .. "/" .. prefix
    local numbers = storage.list_inodes(folder) or {}
    for name, type in pairs(core.files.list(folder) or {}) do
      if type == "directory" then
        pending[#pending + 1] = prefix .. name .. "/"
      elseif type == "file" and inodes[numbers[name]] then
        found[prefix .. name] = core.files.stat(folder .. name)
      end
    end
    loop.share()
  end
  return found
end
