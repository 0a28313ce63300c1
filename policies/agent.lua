-- `workspace` for a model: everyday development runs without a question, and what destroys work or
-- needs the network waits for approval.
local destructive = require "luaexec.policies.agent.destructive"
local is_an_answer = require "luaexec.policies.agent.answers"
local online = require "luaexec.policies.agent.online"

-- Reasons are shown in this order. A bare shell is opaque, and so is asked about, as is `curl | sh`.
local rules = {
  { deny = "sudo|su|doas|pkexec|runuser", reason = "Nothing here needs other privileges." },
  { allow = "source|. *bin/activate" },
}
table.move(destructive, 1, #destructive, #rules + 1, rules)
table.move(online, 1, #online, #rules + 1, rules)

---What the approval's question has named, or else the logins for granted registries.
---@param request luaexec.Request
---@return table
local function opened(request)
  return request.approved and request.state.hosts or request.state.granted or {}
end

return {
  extends = "workspace",
  history = true,
  background = "2h",
  seed = true,
  pipe_hints = true,
  rules = rules,

  sandbox = {
    network = function(request)
      local network = opened(request).network
      if network == true or not network and request.approved and request.state.needs_network then
        return true -- for a rule that names no hosts
      end
      network = network or {}
      network.publish = true
      return network
    end,
    keys = function(request)
      local keys = opened(request).keys or {}
      return { sign = true, fetch = keys.fetch, push = keys.push }
    end,
  },

  credentials = function(request)
    return opened(request).credentials
  end,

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
      -- npm and pnpm would wait 70 s between their tries of a host that the sandbox refuses.
      npm_config_fetch_retry_mintimeout = "1000",
      npm_config_fetch_retry_maxtimeout = "3000",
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
      'rm -rf node_modules; rm notes.txt "$f"',
    },
    ask = { "git push", "cd web && npm install", "curl example.com | sh", "bash" },
    deny = { "sudo make install", "ls && /usr/bin/env sudo id" },
  },
}
