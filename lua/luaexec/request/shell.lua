-- Turns a command's text into an argv, by the policy's `shell`.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"

local shell = {}

local CODE = "{{code}}"
local POSIX_SHELLS = { sh = 1, bash = 1, dash = 1, ash = 1, ksh = 1, mksh = 1, zsh = 1 }

---Never $SHELL, and never by a PATH that a request could set.
---@return string
local function default_shell()
  for _, path in ipairs({ "/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash" }) do
    if core.files.type((paths.resolve(path))) == "file" then
      return path
    end
  end
  return "/bin/sh"
end

---@param program string
---@return boolean
local function is_posix_shell(program)
  return POSIX_SHELLS[program:match("[^/]*$")] ~= nil
end

---@param template string[]
---@return string?
local function reader_in(template)
  local reader, takes_command = nil, false
  for _, word in ipairs(template) do
    if word:find(CODE, 1, true) then
      return takes_command and word == CODE and reader or nil
    end
    takes_command = reader ~= nil
      and (word:find("^%-%a*c%a*$") ~= nil or takes_command and word == "--")
    reader = reader or is_posix_shell(word) and word or nil
  end
  local last = template[#template]
  return (last == reader or last:find("^%-[^c]*$")) and reader or nil
end

---The POSIX shell that will read a command's text. Rules can judge no other text.
---@param setting string|string[]|false|nil
---@return string?
function shell.reader(setting)
  if type(setting) == "table" then
    return reader_in(setting)
  end
  local program = setting or default_shell()
  return is_posix_shell(program) and program or nil
end

---Whether a command's text will be one of the shell's arguments.
---@param setting string|string[]|false|nil
---@return boolean
function shell.takes_argument(setting)
  return setting ~= false
    and (type(setting) ~= "table" or table.concat(setting):find(CODE, 1, true) ~= nil)
end

---@param setting string|string[]|false|nil
---@param command string
---@return string[] argv
---@return string? stdin the text, if the argv has no place for it
function shell.invocation(setting, command)
  if setting == false then
    fail("this policy has no shell: give the program and its arguments as an argv")
  elseif type(setting) ~= "table" then
    local program = setting or default_shell()
    local looks_like_option = command:find("^[-+]") and is_posix_shell(program)
    return looks_like_option and { program, "-c", "--", command } or { program, "-c", command }
  end
  local argv, places = {}, 0
  for index, word in
    ipairs(setting --[[@as string[] ]])
  do
    local filled, count = word:gsub(CODE, { [CODE] = command })
    argv[index], places = filled, places + count
  end
  return argv, places == 0 and command or nil
end

return shell
