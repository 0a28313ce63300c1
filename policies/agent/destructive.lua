-- The rules of `agent` for commands that destroy work.

---Most commands start nothing that these rules concern, and so never load the module.
---@return table
local function work()
  return (require("luaexec.policies.agent.work.stakes"))
end

---@param pattern string
---@param may_destroy? fun(command: luaexec.Command, request: luaexec.Request): any a first glance
---@return table
local function destructive(pattern, may_destroy)
  return {
    ask = pattern,
    when = function(command, request)
      if not may_destroy or may_destroy(command, request) then
        return work().is_at_stake(command, request)
      end
    end,
  }
end

---@param ... string
---@return fun(command: luaexec.Command): boolean
local function with(...)
  local options = { ... }
  return function(command)
    return command:has(table.unpack(options))
  end
end

---@param command luaexec.Command
---@return boolean
local function names_unseen_files(command)
  for index, word in ipairs(command.argv) do
    if not command.literal[index] and word:find("[*?[]") then
      return true
    end
  end
  return command.is_cut == true
end

---To remove a file by its name is to mean that file, as to overwrite it is, and `undo` takes both
---back. What a folder, a glob or a pipe stands for, nobody may have looked at.
---@param command luaexec.Command
---@param request luaexec.Request
---@return boolean
local function sweeps(command, request)
  if command:has("-r", "-R", "--recursive") or names_unseen_files(command) then
    return true
  end
  for _, written in ipairs(command.is_exec and command.is_in_line and request.commands or {}) do
    local program = written.argv[1]:match("[^/]*$")
    if program == "xargs" or program == "rm" and names_unseen_files(written) then
      return true
    end
  end
  return command.is_exec == true and ("/" .. (command.parent[1] or "")):find("/xargs$") ~= nil
end

---@param command luaexec.Command
---@return boolean
local function deletes_what_it_finds(command)
  for _, word in ipairs(command.argv) do
    if word == "-delete" or word == "rm" or word:sub(-3) == "/rm" then
      return true
    end
  end
  return false
end

---@param command luaexec.Command
---@return boolean
local function forces_a_push(command)
  return command:has("-f", "--force", "--force-with-lease", "-d", "--delete", "--mirror", "--prune")
    or (" " .. table.concat(command:operands(), " ")):find(" [+:]%S") ~= nil
end

---A test suite pushes from repositories of its own.
---@param command luaexec.Command
---@param request luaexec.Request
---@return boolean
local function pushes_from_a_script(command, request)
  return not command.is_in_line
    and not command:has_exactly("-n", "--dry-run")
    and work().is_in_users_repository(command, request)
end

return {
  {
    ask = "git push",
    when = forces_a_push,
    reason = "By force, it destroys the remote's work.",
    at_exec = false,
  },
  { ask = "git push", when = pushes_from_a_script, reason = "It changes the remote." },
  destructive("git reset", with("--hard")),
  destructive("git checkout|restore|clean"),
  destructive("git switch", with("-f", "--force", "--discard-changes", "-C", "--force-create")),
  destructive("git branch", with("-D", "-M", "-C", "-f", "--force")),
  destructive("git stash drop|clear"),
  destructive("git rm|worktree|submodule|checkout-index", with("-f", "--force")),
  destructive("git read-tree", with("--reset")),
  destructive("rm", sweeps),
  destructive("find", deletes_what_it_finds),
}
