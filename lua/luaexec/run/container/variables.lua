-- Gets the command's variables into a container, past both the engine's argv and its environment.
--
-- Anybody can read an argv, and a DOCKER_HOST or LD_PRELOAD would steer the unconfined client. So
-- they go in a file, and the client has luaexec's own variables, unchanged.
local fail = require "luaexec.base.fail"
local text = require "luaexec.base.text"

local LONGEST_LINE = 65000 -- both engines stop reading at 64 KiB

---@param line string NAME=VALUE
---@return boolean
local function fits_a_file(line)
  return #line <= LONGEST_LINE
    and utf8.len(line) ~= nil
    and line:find("^[%w_][^%s=]*=[^\r\n]*$") ~= nil
end

---@param assignments string[] the command's, as NAME=VALUE
---@param own table<string, string> luaexec's
---@param engine string
---@return string file
---@return string[] options for those that the client passes on from its own
return function(assignments, own, engine)
  local lines, options = {}, {}
  for _, line in ipairs(assignments) do
    local name, value = line:match("^([^=]*)=(.*)$")
    local inherited = own[name] == value
    if fits_a_file(line) then
      -- The host's PATH says nothing of where the image has its programs.
      lines[#lines + 1] = not (inherited and name == "PATH") and line .. "\n" or nil
    elseif inherited and not name:find("*", 1, true) then -- podman takes a star for a pattern
      options[#options + 1] = "--env=" .. name
    else
      local problem =
        "%s cannot be given the variable %s: it must be one line of UTF-8, under 64 KiB"
      fail(problem .. ", with a plain name", engine, text.printable(name))
    end
  end
  return table.concat(lines), options
end
