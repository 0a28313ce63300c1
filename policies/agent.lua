-- `workspace` for a model: everyday development runs without a question, and what needs the network
-- or destroys work waits for approval.

---Asks first, and notes that an approval is one to use the network.
---@param pattern string
local function online(pattern)
  local function note(_, request)
    request.state.needs_network = true
    return true
  end
  return { ask = pattern, reason = "It needs the network.", when = note }
end

---@param pattern string
local function destructive(pattern)
  return { ask = pattern, reason = "It destroys work that may exist nowhere else." }
end

local QUESTIONS = { grep = true, rg = true, diff = true, cmp = true, test = true, ["["] = true }

---Whether the line's status is that of a program for which 1 means "no".
---@param request Request
local function ends_in_question(request)
  local last, line = request.commands[#request.commands], request.command or ""
  local others_may_fail = line:find("&&")
    or line:find("[$<]%(")
    or line:find("`")
    or line:find("set ")
  return last
    and QUESTIONS[last.argv[1]]
    and (not others_may_fail or request:only("cd", last.argv[1]))
end

return {
  extends = "workspace",
  seed = true,

  -- A bare interactive shell is opaque, and so is asked about, as is `curl ... | sh`.
  rules = {
    { deny = "sudo|su|doas|pkexec|runuser", reason = "Nothing here needs other privileges." },
    { allow = "source|. *bin/activate" },
    online("git push|pull|fetch|clone|ls-remote"),
    online("npm|pnpm|yarn install|ci|add|update|publish"),
    online("pip|pip3|cargo|go install|download|fetch|get|publish"),
    online("uv add|sync|lock"),
    online("curl|wget|ssh|scp|gh"),
    destructive("git reset --hard"),
    destructive("git clean|checkout|switch -f"),
    destructive("git checkout|restore ."),
    destructive("git branch -D"),
    destructive("git stash drop|clear"),
    destructive("rm -rf"),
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
    if result.exit_code == 1 and ends_in_question(request) then
      return true
    end
  end,

  examples = {
    allow = {
      "make -j$(nproc) 2>&1 | tail",
      "git add -A && git commit -m 'Do not git push yet'",
      "source .venv/bin/activate && pytest",
      "rm *.o",
    },
    ask = { "git push", "cd web && npm install", "git -C lib reset --hard", "rm -fr src", "bash" },
    deny = { "sudo make install", "ls && /usr/bin/env sudo id" },
  },
}
