-- Docker's client gives every container the proxies in its own settings, passwords included, unless
-- `run` names the variables.
local disk = require "luaexec.base.disk"
local paths = require "luaexec.base.paths"

---@param own table<string, string> luaexec's variables
---@return table<string, true> the lower-case names of those whose value has a password
local function with_passwords(own)
  local path = paths.resolve(paths.absolute((own.DOCKER_CONFIG or "~/.docker") .. "/config.json"))
  local found = {}
  for name, url in (disk.read(path) or ""):lower():gmatch('"(%l+)proxy"%s*:%s*"([^"]*)') do
    found[name .. "_proxy"] = url:find("@", 1, true) ~= nil or found[name .. "_proxy"]
  end
  return found
end

---A name alone unsets the variable, unless the client has it.
---@param assignments string[] the command's, as NAME=VALUE
---@param own table<string, string> luaexec's
---@return string[] options
return function(assignments, own)
  local options, given = {}, {}
  for _, line in ipairs(assignments) do
    given[line:match("^[^=]*")] = true
  end
  for lower in pairs(with_passwords(own)) do
    for _, name in ipairs({ lower, lower:upper() }) do
      options[#options + 1] = not given[name] and "--env=" .. name .. (own[name] and "=" or "")
        or nil
    end
  end
  return options
end
