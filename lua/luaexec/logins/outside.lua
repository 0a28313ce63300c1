-- Runs the user's own programs outside the sandbox, where nothing that a command can write may choose
-- what runs: no program, no item of PATH or of another variable, and no working folder.
local capture = require "luaexec.process.capture"
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local process = require "luaexec.process"
local tables = require "luaexec.base.tables"

local LARGEST_OUTPUT = 4 << 20
local USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"

-- The socket is often in /tmp, which a policy may share. The line is vouched for where it is used.
local KEPT = tables.set("SSH_AUTH_SOCK GIT_SSH_COMMAND")

---@class Outside
---@field workspace string
---@field untrusted string[] the real trees that commands can write
---@field env table<string, string>
---@field running table<Process, true>
local Outside = {}
Outside.__index = Outside

---@class OutsideOptions
---@field env? table<string, string> more variables
---@field stdin? string|core.Readable
---@field stdout? core.Readable
---@field stderr? core.Readable
---@field timeout? number

---Whether no command can have changed what the path leads to.
---@param path string absolute
---@return boolean
function Outside:trusts(path)
  return paths.avoids(path, self.untrusted)
end

---Raises if a line of the user's settings names something that commands can write.
---@param line string
---@return string line
function Outside:vouch_for(line)
  for _, word in ipairs(paths.words_in((line:gsub("%${?HOME}?", "~")))) do
    local path = word:match("^!?([/~].*)")
    if path and not self:trusts(paths.absolute(path)) then
      fail("%s is not used outside the sandbox, since commands can change it", path)
    end
  end
  return line
end

---@param name string a program's name or path
---@return string path
function Outside:find(name)
  if name:find("^[/~]") then
    return paths.absolute(self:vouch_for(name))
  end
  for folder in (name:find("/") and "" or self.env.PATH):gmatch("[^:]+") do
    local path = paths.join(folder, name)
    if select(2, paths.resolve(path)) == "file" and self:trusts(path) then
      return path
    end
  end
  return fail("%s is not installed outside the workspace", name)
end

---Waits for the program. Raises if it cannot be started.
---@param argv string[]
---@param options OutsideOptions?
---@return integer status
---@return string stdout unless it went elsewhere
---@return string stderr
function Outside:run(argv, options)
  local stdout = capture.new({ limit = LARGEST_OUTPUT, keep = "head" })
  local stderr = capture.new({ limit = 64 << 10, keep = "head" })
  local spec = tables.overlay({ stdout = stdout, stderr = stderr }, options)
  spec.argv = table.move(argv, 2, #argv, 2, { self:find(argv[1]) })
  spec.env, spec.cwd, spec.limits, spec.grace = tables.overlay(self.env, spec.env), "/", {}, 0
  local child, failure = process.spawn(spec)
  child = child or fail("%s did not start: %s", argv[1], assert(failure).message)
  self.running[child] = true
  local status = child:wait().exit_code or 255
  self.running[child] = nil
  return stdout:counts().truncated and 255 or status, stdout:text(), stderr:text()
end

---Kills what is still running, without waiting.
function Outside:close()
  for child in pairs(self.running) do
    child:order("kill")
  end
end

---As in NODE_OPTIONS="--require /workspace/a.js" and RUBYOPT=-r/workspace/a.
---@param self Outside
---@param value string
---@return boolean
local function mentions_untrusted(self, value)
  for path in value:gmatch("/[^%s\"',;:=]*") do
    if not self:trusts(path) then
      return true
    end
  end
  for _, tree in ipairs(self.untrusted) do
    if tree:find("[%s\"',;:=]") and value:find(tree, 1, true) then
      return true
    end
  end
  return false
end

---@param self Outside
---@param name string
---@param value string
---@return string? value without the items that lead to what commands can write
local function trusted_part(self, name, value)
  local kept, is_whole = {}, true
  local is_list = name == "PATH" or value:find("^[.:]*/")
  if not is_list and mentions_untrusted(self, value) then
    return nil
  end
  for item in (value .. ":"):gmatch("([^:]*):") do
    local is_path = item:find("^/")
    local is_trusted = (is_path and self:trusts(item) or not is_path and name ~= "PATH")
      and not mentions_untrusted(self, item)
    kept[#kept + 1], is_whole = is_trusted and item or nil, is_whole and is_trusted
  end
  return is_whole and value or kept[1] and table.concat(kept, ":") or nil
end

---@param workspace string real
---@param writable string[] real trees
---@return Outside
return function(workspace, writable)
  local self = setmetatable({ workspace = workspace, env = {}, running = {} }, Outside)
  self.untrusted = tables.append({ workspace }, writable)
  for name, value in pairs(core.environment()) do
    self.env[name] = KEPT[name] and value or trusted_part(self, name, value)
  end
  self.env.PATH = self.env.PATH or USUAL_PATH
  return self
end
