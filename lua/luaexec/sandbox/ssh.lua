-- In a user namespace root's files seem to be nobody's, and ssh refuses to start if its config
-- includes such a file. So the command sees copies that are its own.
local disk = require "luaexec.base.disk"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"

local copies = lazy "luaexec.home.copies"
local expand_glob = lazy "luaexec.base.expand_glob"

local FOLDER, LARGEST = "/etc/ssh", 1 << 20

---@param view View
---@param config string
---@param found table<string, string> the text of each included file, by its real path
local function add_includes(view, config, found)
  for patterns in ("\n" .. config):gmatch("\n[ \t]*[Ii][Nn][Cc][Ll][Uu][Dd][Ee][ \t=]+([^\n#]*)") do
    for pattern in patterns:gmatch('[^%s"]+') do
      for _, match in ipairs(expand_glob(pattern, FOLDER)) do
        local path = paths.resolve(match)
        local is_new = not found[path] and view:granted(path) and not view:writable(path)
        if is_new then
          found[path] = disk.read(path, LARGEST)
          add_includes(view, found[path] or "", found)
        end
      end
    end
  end
end

---@param box Sandbox
---@param path string
---@param text string
---@return MountStep
local function step_for(box, path, text)
  local copy = copies.of(box:hold_state(), { written = path, text = text })
  return { kind = "read", path = path, source = copy, own = true }
end

---@param box Sandbox
---@return MountStep[]
return function(box)
  local steps, found, main = {}, {}, paths.resolve(FOLDER .. "/ssh_config")
  add_includes(box.view, box.view:granted(main) and disk.read(main, LARGEST) or "", found)
  for path, text in pairs(found) do
    local is_made, step = pcall(step_for, box, path, text) -- without state, only ssh need fail
    steps[#steps + 1] = is_made and step or nil
  end
  return steps
end
