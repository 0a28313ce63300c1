-- Writes a patch's changes into a transaction, from inside the sandbox. Nobody else sees them there,
-- and a failure discards them, so plain writes will do.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local toolkit = require "luaexec.toolkit"

local files = core.files

local FOLDER_MODE = tonumber("777", 8)

---@param path string
local function make_folders(path)
  if files.type(path) ~= "directory" then
    make_folders(paths.parent(path))
    local inherited = must(files.stat(disk.make_folders(path))).mode & ~FOLDER_MODE
    must(files.set_mode(path, inherited | FOLDER_MODE & ~toolkit.creation_mask()))
  end
end

---@param change FileChange
local function write(change)
  if files.type(change.path) == "link" or not change.contents and files.type(change.path) then
    must(files.remove(change.path))
  end
  if change.contents then
    make_folders(paths.parent(change.path))
    local file = must(io.open(change.path, "wb"))
    must(file:write(change.contents))
    must(file:close())
    assert(not change.mode or files.set_mode(change.path, change.mode))
  end
end

---Deletions go first, as a new folder may take a file's name.
---@param changes FileChange[]
return function(changes)
  for _, deletes in ipairs({ true, false }) do
    for _, change in ipairs(changes) do
      if deletes == not change.contents then
        local written, problem = pcall(write, change)
        if not written then
          ---@cast problem any
          local cause = problem.errno and core.strerror(problem.errno) or problem
          fail("cannot write %s: %s", change.shown, cause)
        end
      end
    end
  end
end
