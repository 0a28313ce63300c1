-- The rules of `agent` for commands that destroy work.
local lx = require "luaexec"

local DISPOSABLE = " build dist out target tmp coverage node_modules venv .venv .tox .next .cache "

---@param pattern string
---@param when? fun(command: luaexec.Command, request: luaexec.Request): boolean
---@return table
local function destructive(pattern, when)
  return { ask = pattern, reason = "It destroys work that may exist nowhere else.", when = when }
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
  local name = path:gsub("/[/*]*$", ""):match("[^/]*$")
  return DISPOSABLE:find(" " .. name .. " ", 1, true)
    or name:find("^[._].*cache_*$")
    or name:find("%.egg%-info$")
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

return {
  { ask = "git push", when = forces_a_push, reason = "By force, it destroys the remote's work." },
  destructive("git reset --hard"),
  destructive("git clean -f"),
  destructive("git checkout|switch", is_forced),
  destructive("git checkout", checks_out_a_file),
  destructive("git restore", function(command)
    return not command:has_exactly("-S", "--staged") or command:has("-W", "--worktree")
  end),
  destructive("git branch -D"),
  destructive("git branch -f", function(command)
    return command:has("-d", "--delete")
  end),
  destructive("git stash drop|clear"),
  destructive("rm", removes_a_tree),
}
