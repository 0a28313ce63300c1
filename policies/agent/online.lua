-- The rules of `agent` for commands that need the network.

---No answer can give the network to a command that is running, and one that has it may fetch by
---any helper.
---@param pattern string
---@param when? fun(command: luaexec.Command): boolean
---@return table
local function online(pattern, when)
  local reason = "It needs the network."
  return { ask = pattern, needs = "network", reason = reason, when = when, at_exec = false }
end

---@param command luaexec.Command
---@return boolean
local function is_told_nothing(command)
  return not command:operands()[1] and not command:has_exactly("-v", "--version", "-h", "--help")
end

---A server that a command has started is on the sandbox's own loopback.
---@param command luaexec.Command
---@return boolean
local function leaves_the_loopback(command)
  for _, word in ipairs(command:operands()) do
    local host = word:gsub("^https?://", ""):match("^[^:/]*")
    if host == "localhost" or host == "127.0.0.1" then
      return false
    end
  end
  return true
end

return {
  online("git push|pull|fetch|clone|ls-remote"),
  online("git submodule|remote update"),
  online("git lfs pull|fetch|push"),
  online("npm|pnpm|yarn|bun install|i|ci|add|update|publish"),
  online("yarn", is_told_nothing), -- which makes it install
  online("pip|pip3|cargo|go|gem|bundle|poetry install|download|fetch|get|add|update|publish"),
  online("python|python3|python3.* -m pip install|download"),
  online("uv add|sync|lock"),
  online("uv pip|tool|python install"),
  online("go mod download|tidy"),
  online("playwright install"),
  online("npx|bunx|pnpm|yarn playwright install"),
  online("pre-commit install-hooks|autoupdate"),
  online("curl|wget", leaves_the_loopback),
  online("ssh|scp|gh"),
}
