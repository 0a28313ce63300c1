-- `workspace` for a model: everyday development runs without a question, and what needs the network
-- or destroys work waits for approval.
local lx = require "luaexec"

local DISPOSABLE = " build dist out target tmp coverage node_modules venv .venv .tox .next .cache "
local QUESTIONS = "grep|egrep|fgrep|rg|diff|cmp|test|["

---Whether a word after the program fits one of the Lua patterns.
---@param command table
---@param ... string
local function has(command, ...)
  for _, pattern in ipairs({ ... }) do
    for index = 2, #command.argv do
      if command.argv[index]:find(pattern) then
        return true
      end
    end
  end
  return false
end

---Asks first, and notes that an approval is one to use the network.
---@param pattern string
---@param ... string patterns for a word that makes the question needless
local function online(pattern, ...)
  local exceptions = { ... }
  local function when(command, request)
    local needed = not has(command, table.unpack(exceptions))
    request.state.needs_network = request.state.needs_network or needed
    return needed
  end
  return { ask = pattern, reason = "It needs the network.", when = when }
end

---@param pattern string
---@param when? fun(command: table, request: Request): boolean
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

---@param command table
---@param request Request
local function removes_a_tree(command, request)
  local operands, disposable = 0, 0
  for index, word in ipairs(command.argv) do
    if index > 1 and not word:find("^%-") then
      operands = operands + 1
      disposable = disposable + (is_disposable(word, request.workspace) and 1 or 0)
    end
  end
  -- With no operand, the paths come from xargs.
  return has(command, "^%-%a*[rR]", "^%-%-r") and (operands == 0 or disposable < operands)
end

---Whether `git checkout` seems to be given a file, which it overwrites, rather than a branch.
---@param command table
---@param request Request
local function checks_out_a_file(command, request)
  for index = #command.argv, 1, -1 do
    local word = command.argv[index]
    local path = word:find("^/") and word or (request.cwd or ".") .. "/" .. word
    if word == "checkout" then
      break
    elseif word:find("*", 1, true) or word:find("%.%a%w*$") or lx.stat(path) then
      return not has(command, "^%-[bB]$")
    end
  end
  return false
end

---Whether `git push` may overwrite or delete what the remote has.
---@param command table
local function forces_a_push(command)
  return has(command, "^%-%a*[fd]%a*$", "^%-%-force", "^%-%-mi", "^%-%-de", "^%-%-pru", "^[+:].")
end

---Whether exit 1 is a "no" from the line's last program, rather than a failure on the way to it.
---@param result Result
---@param request Request
local function is_an_answer(result, request)
  local last, line = request.commands[#request.commands], request.command or ""
  local program = last and last.argv[1]:match("[^/]*$")
  if not program or not ("|" .. QUESTIONS .. "|"):find("|" .. program .. "|", 1, true) then
    return false
  elseif result.stderr:find("sh: line %d+: ") then -- a cd or a redirection failed
    return false
  end
  for _, way_out in ipairs({ "&&", "$(", "<(", "`", "set ", "exit", "-exec" }) do
    if line:find(way_out, 1, true) then
      return request:only(QUESTIONS, "cd|echo|cat")
    end
  end
  return true
end

return {
  extends = "workspace",
  seed = true,
  pipe_hints = true,

  -- A bare interactive shell is opaque, and so is asked about, as is `curl ... | sh`.
  -- Reasons are shown in this order.
  rules = {
    { deny = "sudo|su|doas|pkexec|runuser", reason = "Nothing here needs other privileges." },
    { allow = "source|. *bin/activate" },
    { ask = "git push", when = forces_a_push, reason = "By force, it destroys the remote's work." },
    destructive("git reset --hard"),
    destructive("git clean -f"),
    destructive("git checkout|switch", function(command)
      return has(command, "^%-%-$", "^%./?$", "^%-%a*f%a*$", "^%-%-force$", "^%-%-discard")
    end),
    destructive("git checkout", checks_out_a_file),
    destructive("git restore", function(command)
      return not has(command, "^%-%-staged$", "^%-S$") or has(command, "^%-%-worktree$", "^%-%a*W")
    end),
    destructive("git branch -D"),
    destructive("git branch -f", function(command)
      return has(command, "^%-%a*d", "^%-%-delete$")
    end),
    destructive("git stash drop|clear"),
    destructive("rm", removes_a_tree),
    online("git push|pull|fetch|clone|ls-remote"),
    online("git submodule|remote update"),
    online("git lfs pull|fetch|push"),
    online("npm|pnpm|yarn|bun install|i|ci|add|update|publish"),
    online("yarn", "^[^-]", "^%-%-?[vh]"), -- which installs when it is told nothing else
    online("pip|pip3|cargo|go|gem|bundle|poetry install|download|fetch|get|add|update|publish"),
    online("python|python3|python3.* -m pip install|download"),
    online("uv add|sync|lock"),
    online("uv pip|tool|python install"),
    online("go mod download|tidy"),
    -- A server that a command has started is on the sandbox's own loopback.
    online("curl|wget", "^[htps:/]*localhost%f[:/\0]", "^[htps:/]*127%.0%.0%.1%f[:/\0]"),
    online("ssh|scp|gh"),
  },

  sandbox = {
    network = function(request)
      return request.approved and request.state.needs_network == true
    end,
  },

  -- Nobody is there to leave a pager or an editor, or to see colours.
  env = {
    remove = { "FORCE_COLOR", "CLICOLOR_FORCE" },
    set = {
      PAGER = "cat",
      GIT_PAGER = "cat",
      EDITOR = "true",
      VISUAL = "true",
      GIT_EDITOR = "true",
      GIT_TERMINAL_PROMPT = "0",
      NO_COLOR = "1",
      TERM = "dumb",
    },
  },

  success = function(result, request)
    if result.exit_code == 1 and is_an_answer(result, request) then
      return "answer"
    end
  end,

  examples = {
    allow = {
      "make -j$(nproc) 2>&1 | tail",
      "git add -A && git commit -m 'Do not git push yet'",
      "source .venv/bin/activate && pytest",
      'rm -rf build node_modules; rm *.o "$f"',
    },
    ask = { "git push", "cd web && npm install", "git -C lib reset --hard", "rm -fr src", "bash" },
    deny = { "sudo make install", "ls && /usr/bin/env sudo id" },
  },
}
