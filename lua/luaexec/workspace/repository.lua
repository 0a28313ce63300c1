-- Where a workspace's repository and its other working trees are.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"

local git_syntax = lazy "luaexec.workspace.git_syntax"

local files = core.files

local repository = {}

repository.CONFIG_LIMIT = 1 << 20
repository.ASSIGNMENT = "%f[%w](%w+)[ \t]*=[ \t]*([^\r\n]*)"

---@param folder string
---@param path string? relative to it
---@return string? real
function repository.locate(folder, path)
  return path and path:find("^[^\0]+$") and (paths.resolve(paths.absolute(path, folder))) or nil
end

---@param path string
---@return string
local function first_line(path)
  return (disk.read(path, 4096) or ""):match("^[^\r\n]*")
end
repository.first_line = first_line

---@param text string what follows the `=` in a config
---@return string?
function repository.unquoted(text)
  return text:match('^"([^"]*)"') or text:match("^[^#;]*"):match("^.*%S")
end

---A `.git` file is the command's own input, so it counts only if its target points back.
---@param tree string
---@param folder string what the file names
---@return string? git_folder
local function confirmed(tree, folder)
  if repository.locate(folder, first_line(folder .. "/gitdir")) == tree .. "/.git" then
    return folder:match("^(.+)/worktrees/[^/]+$")
  end
  local config = disk.read(folder .. "/config", repository.CONFIG_LIMIT) or ""
  local named = repository.locate(folder, git_syntax.get(config, "core.worktree"))
  return named == tree and folder or nil
end

---The folder with the objects and the config, which all of a repository's working trees share.
---@param tree string real
---@return string? real
function repository.git_folder(tree)
  local real, type, links = paths.resolve(paths.join(tree, ".git"))
  if type ~= "file" then
    return type == "directory" and not links and real or nil
  end
  local folder = repository.locate(tree, first_line(real):match("^gitdir: (.+)"))
  return folder and (paths.within(folder, tree) and folder or confirmed(tree, folder))
end

---@param folder string real
---@return string? the nearest folder, from this one upwards, that has a `.git`
function repository.top(folder)
  while folder ~= "/" and not files.type(folder .. "/.git") do
    folder = paths.parent(folder)
  end
  return folder ~= "/" and folder or nil
end

---The `.git` files of the linked working trees. git forgets a tree whose file it cannot find.
---@param workspace string
---@return string[] real paths
---@return Link[] those that lead to them
function repository.worktree_files(workspace)
  local top, found, ways = repository.top(workspace), {}, {}
  local folder = top and repository.git_folder(top)
  folder = folder and folder .. "/worktrees"
  for name in pairs(folder and files.type(folder) and files.list(folder) or {}) do
    local record = folder .. "/" .. name
    local written = first_line(record .. "/gitdir"):match("^[^\0]+$") or "."
    local path, type, links = paths.resolve(paths.absolute(written, record))
    local is_direct = not (links and links[1] and written:find("..", 1, true)) -- the links get shown
    if
      type == "file"
      and is_direct
      and path:find("/%.git$")
      and first_line(path):find("^gitdir: ")
    then
      found[#found + 1] = path
      table.move(links or {}, 1, #(links or {}), #ways + 1, ways)
    end
  end
  return found, ways
end

return repository
