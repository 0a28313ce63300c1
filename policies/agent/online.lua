-- The rules of `agent` for commands that need the network. An approval opens the hosts that luaexec
-- finds for them. A command that is let through here is still asked about if it connects.

---@alias Doubt fun(command: luaexec.Command): any

---@param pattern string
---@param needs_it? Doubt
---@return table
local function online(pattern, needs_it)
  local rule = { ask = pattern, needs = "network", hosts = "auto", at_exec = false }
  rule.reason = "It needs the network."
  function rule.when(command)
    local last = command.argv[#command.argv] -- elsewhere, --version may name a package's
    local wants_help = command:has_exactly("--help") or last == "-h" or last == "--version"
    return not wants_help and (not needs_it or needs_it(command)) and true or false
  end
  return rule
end

---@param command luaexec.Command
---@param pattern string
---@return boolean whether an operand matches, or is an expansion
local function may_name(command, pattern)
  for _, word in ipairs(command:operands()) do
    if word:find(pattern) or word:find("[$`]") then
      return true
    end
  end
  return false
end

---@type Doubt
local function downloads(command)
  return not command:has_exactly("--offline", "--no-index", "--local") or may_name(command, "://")
end

---@type Doubt
local function is_told_nothing(command)
  return not command:operands()[1] and not command:has_exactly("-v") and downloads(command)
end

---@type Doubt
local function names_a_module(command)
  return not may_name(command, "^%.") or may_name(command, "@")
end

---@param word string
---@return boolean
local function is_a_folder(word)
  return (word:find("^%.%.?%f[/\0]") or word:find("^[/~]") or word:find("^file://")) ~= nil
end

---@type Doubt
local function has_a_far_remote(command)
  local operands = command:operands()
  for index, word in ipairs(operands) do
    if word == "clone" then
      return may_name(command, "^[^/]+:") and not is_a_folder(operands[index + 1] or "")
        or command:has("--recurse-submodules", "--recursive")
    elseif word == "pull" or word == "fetch" or word == "ls-remote" then
      return not is_a_folder(operands[index + 1] or "")
    elseif word == "push" then
      break
    end
  end
  return true
end

---A server that a command has started is on the sandbox's own loopback.
---@type Doubt
local function leaves_the_loopback(command)
  for _, word in ipairs(command:operands()) do
    local place = word:gsub("^%a+://", "")
    local host = place:match("^%b[]") or place:match("^[^:/]*")
    local is_own = ("." .. host):find("%.localhost$") or host:find("^127%.%d+%.%d+%.%d+$")
    if is_own or host == "0.0.0.0" or host == "[::1]" or word:find("^file://") then
      return false
    end
  end
  return command:operands()[1] or command:has("--url", "--config", "--input-file")
end

local GH_OFFLINE = { alias = true, completion = true, config = true, help = true, version = true }

---@type Doubt
local function calls_github(command)
  local subcommand = command:operands()[1]
  return subcommand and not GH_OFFLINE[subcommand]
end

return {
  online("git push|pull|fetch|clone|ls-remote", has_a_far_remote),
  online("git submodule|remote update"),
  online("git submodule add", function(command)
    return may_name(command, "^[^/]+:") or may_name(command, "^%.%./")
  end),
  online("git lfs pull|fetch|push"),
  online("npm|pnpm|yarn|bun install|i|ci|add|update|publish", downloads),
  online("npm|pnpm view|info|outdated|audit|whoami", downloads),
  online("yarn", is_told_nothing), -- which makes it install
  online("pip|pip3|cargo|gem|bundle|poetry install|download|fetch|add|update|publish", downloads),
  online("python|python3|python3.* -m pip install|download", downloads),
  online("uv add|sync|lock", downloads),
  online("uv pip|tool|python install", downloads),
  online("go get"),
  online("go install", names_a_module),
  online("go mod download|tidy"),
  online("mvn|mvnw dependency:resolve|dependency:get|dependency:go-offline", downloads),
  online("playwright install"),
  online("npx|bunx|pnpm|yarn playwright install"),
  online("pre-commit install-hooks|autoupdate"),
  online("curl|wget", leaves_the_loopback),
  online("ssh", function(command)
    return command:operands()[1] and command.argv[2] ~= "-G" and command.argv[2] ~= "-Q"
  end),
  online("scp", function(command)
    return may_name(command, "^[^/]+:")
  end),
  online("gh", calls_github),
}
