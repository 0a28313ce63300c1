-- The rules of `agent` for commands that destroy work.
local is_output_name = require "luaexec.policies.agent.output"
local lx = require "luaexec"

---@alias agent.Test fun(command: luaexec.Command, request: luaexec.Request): boolean

---Most commands start nothing that these rules concern, and so never load the module.
---@param stake string a function of agent/stakes.lua
---@param command luaexec.Command
---@param request luaexec.Request
---@return boolean
local function is_at_stake(stake, command, request)
  return require("luaexec.policies.agent.stakes")[stake](command, request)
end

---A line is asked about for what it says, and a script only if it puts something at stake.
---@param pattern string
---@param stake string
---@param when? agent.Test
---@return table
local function destructive(pattern, stake, when)
  return {
    ask = pattern,
    reason = "It destroys work that may exist nowhere else.",
    when = function(command, request)
      return (not when or when(command, request))
        and (not command.is_exec or is_at_stake(stake, command, request))
    end,
  }
end

---Whether a path is surely scratch, or something that tools make again.
---@param path string
---@param workspace string
local function is_disposable(path, workspace)
  if path:find("[$`{~]") or path:find("..", 1, true) then
    return false
  elseif path:find("^/") then
    return path:find("^/tmp/.") and not workspace:find("^/tmp/")
  end
  return is_output_name(path:gsub("/[/*]*$", ""):match("[^/]*$"))
end

---With no operand, the paths come from xargs.
---@param command luaexec.Command
---@param request luaexec.Request
local function removes_a_tree(command, request)
  local paths = command:operands()
  local is_precious = not paths[1]
  for _, path in ipairs(paths) do
    is_precious = is_precious or not is_disposable(path, request.workspace)
  end
  return is_precious and command:has("-r", "-R", "--recursive")
end

---@param command luaexec.Command
local function is_forced(command)
  return command:has("--", "-f", "--force", "--discard-changes")
end

---Whether `git checkout` seems to be given a file, which it overwrites, rather than a branch.
---@param command luaexec.Command
---@param request luaexec.Request
local function checks_out_a_file(command, request)
  if command.is_exec then -- git can be asked
    return not is_forced(command)
  end
  local words = command:operands()
  for index = #words, 1, -1 do
    local word = words[index]
    local path = word:find("^/") and word or (request.cwd or ".") .. "/" .. word
    if word == "checkout" then
      break
    elseif word:find("*", 1, true) or word:find("%.%a%w*$") or lx.stat(path) then
      return not command:has_exactly("-b", "-B") and not is_forced(command)
    end
  end
  return false
end

---@param command luaexec.Command
local function forces_a_push(command)
  return command:has("-f", "--force", "--force-with-lease", "-d", "--delete", "--mirror", "--prune")
    or (" " .. table.concat(command:operands(), " ")):find(" [+:]%S") ~= nil
end

---A test suite pushes from repositories of its own.
---@type agent.Test
local function pushes_from_a_script(command, request)
  return command.is_exec == true
    and not command:has_exactly("-n", "--dry-run")
    and is_at_stake("repository", command, request)
end

return {
  {
    ask = "git push",
    when = forces_a_push,
    reason = "By force, it destroys the remote's work.",
    at_exec = false,
  },
  { ask = "git push", when = pushes_from_a_script, reason = "It changes the remote." },
  destructive("git reset --hard", "any_change"),
  destructive("git clean -f", "untracked"),
  destructive("git checkout|switch", "named_changes", is_forced),
  destructive("git checkout", "named_changes", checks_out_a_file),
  destructive("git restore", "named_changes", function(command)
    return not command:has_exactly("-S", "--staged") or command:has("-W", "--worktree")
  end),
  destructive("git branch -D", "repository"),
  destructive("git branch -f", "repository", function(command)
    return command:has("-d", "--delete")
  end),
  destructive("git stash drop|clear", "repository"),
  destructive("rm", "trees", removes_a_tree),
}
