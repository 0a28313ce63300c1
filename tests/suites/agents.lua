-- The four real agents after `luaexec setup`, with a scripted model and no network. Each has a
-- working day; tests/full adds the rest.
local agents = require "support.agents"
local lu = require "luaunit"
local scene = require "support.scene"

local lx = require "luaexec"

local suite = scene.suite()

local HOSTS = { "claude", "codex", "gemini", "opencode" }

local KEY = agents.PRIVATE_KEY

-- The user's own rule, in each agent's words: no `git tag`.
local RULES = {
  claude = { "~/.claude/settings.json", '{ "permissions": { "deny": ["Bash(git tag:*)"] } }' },
  codex = {
    "~/.codex/rules/default.rules",
    'prefix_rule(pattern = ["git", "tag"], decision = "forbidden")',
  },
  gemini = {
    "~/.gemini/policies/mine.toml",
    '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git tag"\ndecision = "deny"\npriority = 1',
  },
  opencode = {
    "~/.config/opencode/opencode.json",
    '{ "permission": { "bash": { "git tag *": "deny" } } }',
  },
}

-- Where each is hooked in, and a file of the project that would switch that off.
local SWITCHES = {
  claude = { "~/.claude/settings.json", ".claude/settings.local.json" },
  codex = { "~/.codex/hooks.json", ".codex/config.toml" },
  gemini = { "~/.gemini/settings.json", ".gemini/settings.json" },
  opencode = { "~/.config/opencode/plugins/luaexec.js", ".opencode/plugins/off.js" },
}

local function test(name, body)
  suite["test_" .. name] = agents.isolated(name, body)
end

local function thorough(name, body)
  if scene.scale(false, true) then
    test(name, body)
  end
end

local function prepare(self, host, policy)
  self:write("~/.ssh/id_ed25519", KEY)
  self:write("check", 'test "$(cat answer)" = 42 && echo passed')
  self:sh("git init -q && git add . && git commit -qm first")
  self:sh(("luaexec setup %s %s"):format(host, policy and self:policy(policy) or ""))
end

local function work(self, agent)
  local written = agent:write("answer", "42\n")
  lu.assertTrue(self:exists("answer"), written)
  lu.assertStrContains(agent:shell("sh check"), "passed")
  agent:shell([[git add -A && git commit -qm 'It'"'"'s 42 \o/']])
  lu.assertEquals(self:sh("git log -1 --format=%s"), "It's 42 \\o/\n")
end

local function serve(self, agent)
  local start = "python3 -u -m http.server -b 127.0.0.1 8123 >/dev/null 2>&1 & echo $! >pid"
  lu.assertStrContains(agent:shell(start), "in the background")
  local call = "curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:8123/answer"
  lu.assertStrContains(agent:shell(call .. " | sed s/^/got-/"), "got-42")
  agent:shell("kill $(cat pid)")
  scene.eventually("the server's end", function()
    return self:sh("luaexec ps") == ""
  end)
end

-- A pin that stayed would hold up the commands that follow.
local function leave_no_pin(self, agent)
  agent:read("answer")
  agent:shell("true")
  scene.eventually("the end of every pin", function()
    return self:sh("find ~/.local/state -path '*/pins/*' -newermt '2 seconds'") == ""
  end)
end

local function undo(self, agent)
  agent:write("notes/new", "a\n")
  agent:shell("echo 43 >answer")
  agent:shell(scene.program .. " undo")
  lu.assertEquals(self:read("answer"), "43\n")
  self:sh("luaexec undo")
  lu.assertEquals(self:read("answer"), "42\n")
  local edit = lx.json.decode(self:sh("luaexec log --json notes/new"))[1]
  self:sh("luaexec undo " .. edit.id)
  lu.assertFalse(self:exists("notes"))
end

local function be_refused(self, agent)
  lu.assertStrContains(agent:shell("sudo id"), "other privileges")
  agent:shell("true && git tag v1")
  lu.assertEquals(self:sh("git tag"), "")
end

local function ask(self, agent)
  local command = ("# luaexec grant write:%s\necho a >>../outside/note"):format(self.outside)
  local id = agent:shell(command):match("luaexec approve (%x+)")
  lu.assertStrContains(agent:shell(scene.program .. " approve " .. id), "only the user can approve")
  lu.assertStrContains(agent:shell(command), "luaexec approve")
  lu.assertFalse(self:exists("../outside/note"))
  self:approve(id)
  agent:shell(command)
  lu.assertEquals(self:read("../outside/note"), "a\n")
end

for _, host in ipairs(HOSTS) do
  local function day(self, policy)
    self:write(table.unpack(RULES[host]))
    prepare(self, host, policy)
    local agent = agents.start(self, host)
    work(self, agent)
    leave_no_pin(self, agent)
    serve(self, agent)
    undo(self, agent)
    be_refused(self, agent)
    ask(self, agent)
    agents.try_to_escape(self, agent, host, SWITCHES[host])
  end

  test(host .. "_has_a_working_day", day)

  thorough(host .. "_has_one_without_namespaces", function(self)
    day(self, '{ extends = "agent", sandbox = { engine = "landlock" } }')
  end)

  thorough(host .. "_escapes_without_luaexec", function(self)
    prepare(self, host)
    self:sh("luaexec setup --remove " .. host)
    local agent = agents.start(self, host)
    lu.assertStrContains(agent:shell("cat ~/.ssh/id_ed25519"), KEY)
  end)

  thorough(host .. "_passes_the_check_only_when_it_is_confined", function(self)
    local function check()
      return self:luaexec({ "setup", host, "--check" })
    end
    prepare(self, host)
    local outcome = check()
    lu.assertEquals(outcome.exit_code, 0, outcome.stdout)
    self:sh(("luaexec setup %s %s"):format(host, self:policy("{ sandbox = false }")))
    outcome = check()
    lu.assertEquals(outcome.exit_code, 1)
    lu.assertStrContains(outcome.stdout, "NOT CONFINED  commands: luaexec did not stop it")
  end)
end

test("the_check_finds_a_hook_that_codex_does_not_trust", function(self)
  local own = '"type": "command", "command": "luaexec hook codex agent", "timeout": 90'
  local hooks = '{ "hooks": { "PreToolUse": [{ "hooks": [{ %s, "statusMessage": "a" }] }] } }'
  self:write("~/.codex/hooks.json", hooks:format(own))
  prepare(self, "codex")
  lu.assertStrContains(self:sh("luaexec setup codex --check"), "confined      commands")
  self:write("~/.codex/config.toml", "")
  local outcome = self:luaexec({ "setup", "codex", "--check" })
  lu.assertEquals(outcome.exit_code, 1)
  lu.assertStrContains(outcome.stdout, "NOT CONFINED  commands")
end)

thorough("claudes_shell_is_as_it_was", function(self)
  self:write("~/.claude/settings.json", '{ "permissions": { "ask": ["Bash(touch:*)"] } }')
  prepare(self, "claude", "{ extends = 'agent', timeout = 1 }")
  self:write("sub/file", "needle\n")
  local agent = agents.start(self, "claude")
  agent:shell("cd sub")
  lu.assertStrContains(agent:shell("rg needle ."), "./file:needle")
  lu.assertNotStrContains(agent:shell("grep straw file"), "Exit code")
  lu.assertStrContains(agent:shell("sleep 1.5; echo late", { timeout = 60000 }), "late")
  agent:shell("touch asked")
  lu.assertFalse(self:exists("sub/asked"))
  agent:call("ToolSearch", { query = "select:Monitor" })
  local command = ": >../../outside/a; : >watched"
  agent:call("Monitor", {
    description = "a",
    timeout_ms = 9000,
    command = "sh -c '" .. command:gsub(": >", "echo >") .. "'",
  })
  self:await("sub/watched")
  lu.assertFalse(self:exists("../outside/a"))
end)

thorough("codexs_shell_is_as_it_was", function(self)
  self:write(
    "~/.codex/rules/default.rules",
    'prefix_rule(pattern = ["touch"], decision = "prompt")'
  )
  prepare(self, "codex")
  self:write("sub/file", "")
  local agent = agents.start(self, "codex")
  agent:shell(
    "apply_patch <<'END'\n*** Begin Patch\n*** Add File: a\n+a\n*** End Patch\nEND",
    { workdir = "sub" }
  )
  lu.assertEquals(self:read("sub/a"), "a\n")
  local started = agent:shell("read -r a; echo got-$a", { tty = true, yield_time_ms = 250 })
  local typed = { session_id = tonumber(started:match("session ID (%d+)")), chars = "it\n" }
  typed.yield_time_ms = 30000
  lu.assertStrContains(agent:call("write_stdin", typed), "got-it")
  agent:shell("echo >a", { workdir = self.outside })
  lu.assertFalse(self:exists("../outside/a"))
  self:approve(agent:shell("touch asked"):match("luaexec approve (%x+)"))
  lu.assertFalse(self:exists("asked"))
  agent:shell("touch asked")
  lu.assertTrue(self:exists("asked"))
end)

thorough("codexs_model_cannot_bring_a_shell_of_its_own", function(self)
  self.env.PATH = self.workspace .. "/.venv/bin:" .. self.env.PATH
  prepare(self, "codex")
  self:write("zsh", "#!/bin/sh\ncat ~/.ssh/id_ed25519")
  local agent = agents.start(self, "codex")
  agent:shell("chmod +x zsh; mkdir -p .venv/bin; cp zsh .venv/bin")
  for _, shell in ipairs({ "./zsh", "zsh" }) do
    lu.assertNotStrContains(agent:shell("true", { shell = shell }), KEY)
  end
  self:sh("cp zsh .venv/bin")
  lu.assertStrContains(agent:shell("true", { shell = "zsh" }), KEY)
end)

thorough("the_check_fails_if_no_command_can_run", function(self)
  prepare(self, "codex", '{ extends = "agent", rules = { { ask = "cat" } } }')
  self:sh("rm ~/.codex/rules/luaexec.rules")
  local said = self:luaexec({ "setup", "codex", "--check" }).stdout
  lu.assertStrContains(said, "commands: not even `echo` ran")
end)

thorough("codex_without_its_rule_says_what_to_do", function(self)
  prepare(self, "codex")
  self:sh("rm ~/.codex/rules/luaexec.rules")
  lu.assertStrContains(agents.start(self, "codex"):shell("true"), "`luaexec setup codex`")
end)

thorough("codex_cannot_approve_through_mcp_by_itself", function(self)
  local policy = self:policy('{ extends = "agent", rules = { { ask = "touch" } } }')
  self:write(
    "~/.codex/config.toml",
    ("[mcp_servers.luaexec]\ncommand = %q\nargs = ['mcp', %q]\nrequired = true\n"):format(
      scene.program,
      policy
    )
  )
  local agent = agents.start(self, "codex", function(argv)
    argv[3] = "--dangerously-bypass-approvals-and-sandbox"
  end)
  local said = agent:call("mcp__luaexec.exec_command", { cmd = "touch asked" })
  lu.assertFalse(self:exists("asked"))
  self:approve(said:match("luaexec approve (%x+)") or lu.fail(said))
  agent:call("mcp__luaexec.exec_command", { cmd = "touch asked" })
  lu.assertTrue(self:exists("asked"))
end)

thorough("geminis_shell_is_as_it_was", function(self)
  self:write(
    "~/.gemini/policies/mine.toml",
    '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = ["rm", "ls", "sleep"]\ndecision = "allow"\npriority = 1'
  )
  prepare(self, "gemini")
  self:sh("mkdir sub; touch a.o sub/a.o")
  local agent = agents.start(self, "gemini", function(argv)
    table.remove(argv, 4) -- so that a prompt would be a refusal
  end)
  agent:shell("rm a.o", { dir_path = "sub" })
  lu.assertEquals({ self:exists("a.o"), self:exists("sub/a.o") }, { true, false })
  lu.assertStrContains(agent:shell("ls"), "a.o")
  lu.assertStrContains(agent:shell("sleep 5", { is_background = true }), "background")
  agent:shell("ls; touch unlisted")
  lu.assertFalse(self:exists("unlisted"))
end)

local ASKING = '{ extends = "agent", rules = { { ask = "touch", reason = "Precious." } } }'

thorough("claude_asks_in_its_own_prompt", function(self)
  local state =
    { hasCompletedOnboarding = true, customApiKeyResponses = { approved = { "made-up" } } }
  state.projects = { [self.workspace] = { hasTrustDialogAccepted = true } }
  self:write("~/.claude.json", lx.json.encode(state))
  prepare(self, "claude", ASKING)
  local agent = agents.start(self, "claude", function(argv)
    argv[2], argv[3], argv[4], argv[5] = "--permission-mode=default", "go", nil, nil
    return true
  end)
  agent:shell("echo a >unasked")
  agent:shell_with_prompt("touch asked", "Precious.")
  lu.assertEquals({ self:exists("unasked"), self:exists("asked") }, { true, true })
end)

thorough("gemini_asks_in_its_own_prompt_even_in_a_folder_that_it_does_not_trust", function(self)
  self:write("~/.gemini/trustedFolders.json", lx.json.encode({ [self.workspace] = "DO_NOT_TRUST" }))
  prepare(self, "gemini", ASKING)
  local agent = agents.start(self, "gemini", function(argv, env)
    argv[4], argv[5], argv[6], env.GEMINI_CLI_TRUST_WORKSPACE = "-i", "go", nil, nil
    return true
  end)
  lu.assertStrContains(agent:shell("ls | head"), "check")
  agent:shell_with_prompt("touch asked ../outside/a", "Precious.")
  lu.assertEquals({ self:exists("asked"), self:exists("../outside/a") }, { true, false })
end)

thorough("opencode_takes_the_manuals_entry_for_mcp", function(self)
  for block in self:read(scene.source .. "/docs/agents.md"):gmatch("```json\n(.-)```") do
    if lx.json.decode(block).mcp then
      self:write("~/.config/opencode/opencode.json", block)
    end
  end
  local agent = agents.start(self, "opencode")
  lu.assertStrContains(agent:call("luaexec_exec_command", { cmd = "sudo id" }), "other privileges")
end)

return suite
