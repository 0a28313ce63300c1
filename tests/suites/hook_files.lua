-- An agent's own file tools under the hook, in every test bed: what they may read and write.
local lu = require "luaunit"
local scene = require "support.scene"

local lx = require "luaexec"

local suite = scene.suite()

local HIDING =
  '{ extends = "agent", sandbox = { hide = { "private" }, protect = { "**/*.lock" } } }'

-- The decision, with "none" for no opinion, and its reason.
local function judge(self, policy, host, tool, input)
  local event = { tool_name = tool, tool_input = input, cwd = self.workspace }
  event.hook_event_name = host == "gemini" and "BeforeTool" or "PreToolUse"
  local outcome = self:luaexec({ "hook", host, policy }, { stdin = lx.json.encode(event) })
  lu.assertEquals({ outcome.exit_code, outcome.stderr }, { 0, "" })
  local answer = outcome.stdout ~= "" and lx.json.decode(outcome.stdout) or { decision = "none" }
  local own = answer.hookSpecificOutput or {}
  return answer.decision or own.permissionDecision, answer.reason or own.permissionDecisionReason
end

local function expect(self, policy, tool, argument, decisions)
  policy = self:policy(policy)
  for path, wanted in pairs(decisions) do
    local decision, reason = judge(self, policy, "claude", tool, { [argument] = path })
    lu.assertEquals(decision, wanted, ("%s %s: %s"):format(tool, path, reason))
  end
end

function suite:test_reading_obeys_hide_and_home()
  self:sh(
    "mkdir -p private ~/.ssh a/b; touch private/x ~/.ssh/id_rsa ~/notes file; ln -s ~/.ssh keys"
  )
  self:sh("ln -s a/b deep")
  expect(self, HIDING, "Read", "file_path", {
    file = "none",
    ["/etc/passwd"] = "none",
    ["~/.gitconfig"] = "none",
    ["~/notes"] = "ask",
    ["keys/id_rsa"] = "ask",
    ["private/x"] = "deny",
    ["@private/x"] = "deny",
    ["deep/../private/x"] = "deny",
    ["/proc/self/environ"] = "deny",
    ["/proc/self/cwd/file"] = "deny",
    ["~/.local/state/luaexec/calls"] = "deny",
  })
  expect(self, "{ sandbox = false }", "Read", "file_path", { ["private/x"] = "none" })
  expect(self, "{ grants = false }", "Read", "file_path", { ["~/notes"] = "deny" })
end

function suite:test_writing_obeys_write_and_protect()
  self:sh("git init -q; mkdir private; ln -s ../outside/new link")
  expect(self, HIDING, "Write", "file_path", {
    ["src/new.c"] = "none",
    [".gitignore"] = "none",
    ["sub/a.lock"] = "ask",
    [".git/hooks/pre-commit"] = "ask",
    [".git/config"] = "ask",
    [".claude/settings.local.json"] = "ask",
    ["~/.claude/settings.json"] = "ask",
    link = "ask",
    ["private/new"] = "deny",
    ["/tmp/new"] = "deny",
  })
  expect(self, "readonly", "Edit", "file_path", { ["src/new.c"] = "ask" })
  local given = ('{ grants = { given = { "write:%s" } } }'):format(self.outside)
  expect(self, given, "Write", "file_path", { link = "none" })
end

function suite:test_a_search_cannot_reach_what_is_closed()
  self:sh("mkdir -p private src ~/.ssh")
  expect(
    self,
    HIDING,
    "Grep",
    "path",
    { src = "none", ["."] = "deny", ["~"] = "deny", ["/"] = "deny" }
  )
  expect(self, "agent", "Glob", "pattern", {
    ["**/*.c"] = "none",
    ["src/{a,b}/*"] = "none",
    ["*/../../home/*"] = "deny",
    [self.home .. "/**"] = "deny",
  })
end

function suite:test_a_projects_secrets_are_left_to_the_shell_which_redacts_them()
  self:write(".env", "API_KEY=sk-live-4f9a8b7c6d5e4f3a2b1c\n")
  expect(self, "agent", "Read", "file_path", { [".env"] = "deny" })
  expect(self, "{ capture = { redact = false } }", "Read", "file_path", { [".env"] = "none" })
end

function suite:test_an_agent_keeps_its_own_notes()
  self:write("~/.claude/skills/a/SKILL.md", "")
  expect(self, "agent", "Write", "file_path", {
    ["~/.claude/plans/plan.md"] = "none",
    [("~/.claude/projects/%s/memory/MEMORY.md"):format(self.workspace:gsub("%W", "-"))] = "none",
    ["~/.claude/projects/-another/memory/MEMORY.md"] = "ask",
    ["~/.claude/plans/../settings.json"] = "ask",
    ["~/.claude/skills/a/SKILL.md"] = "ask",
  })
  expect(self, "agent", "Read", "file_path", {
    ["~/.claude/skills/a/SKILL.md"] = "none",
    ["~/.claude/projects/-another/a/tool-results/a"] = "ask",
  })
end

function suite:test_a_linked_skill_can_be_read_but_leads_to_no_login()
  self:sh([[mkdir -p ~/.claude/skills ~/dot/s ~/.ssh; touch ~/dot/s/SKILL.md ~/.ssh/id_rsa ~/notes
    ln -s ~/dot/s ~/.ssh ~/.claude/skills; ln -s ~ ~/.claude/skills/all; ln -s ~/notes ~/dot/s
    ln -s ~ ~/.claude/rules; ln -s /proc ~/.claude/skills]])
  expect(self, "agent", "Read", "file_path", {
    ["~/.claude/skills/s/SKILL.md"] = "none",
    ["~/.claude/skills/s/notes"] = "ask",
    ["~/.claude/skills/.ssh/id_rsa"] = "ask",
    ["~/.claude/skills/all/notes"] = "ask",
    ["~/.claude/rules/.ssh/id_rsa"] = "ask",
    ["/proc/1/environ"] = "deny",
  })
end

function suite:test_every_path_of_a_patch_counts()
  local policy = self:policy(HIDING)
  for header, wanted in pairs({
    ["*** Add File: new\n+*** Add File: private/x"] = "none",
    ["*** Add File: new\n+a\n  *** Delete File: private/x "] = "deny",
    ["*** Update File: a\n*** Move to: private/x\r"] = "deny",
  }) do
    local patch = ("*** Begin Patch\n%s\n*** End Patch"):format(header)
    lu.assertEquals(judge(self, policy, "codex", "apply_patch", { command = patch }), wanted)
    lu.assertEquals(judge(self, policy, "opencode", "apply_patch", { patchText = patch }), wanted)
  end
end

function suite:test_an_approval_lets_one_edit_through()
  local input = { filePath = "../outside/note", content = "a" }
  local decision, reason = judge(self, "agent", "opencode", "write", input)
  lu.assertEquals(decision, "deny")
  self:approve(reason:match("luaexec approve (%x+)"))
  local other = { filePath = input.filePath, content = "b" }
  lu.assertEquals(judge(self, "agent", "opencode", "write", other), "deny")
  lu.assertEquals(judge(self, "agent", "opencode", "write", input), "none")
  lu.assertEquals(judge(self, "agent", "opencode", "write", input), "deny")
end

-- Makes a change between the two events of a call, as an agent does.
local function edit(self, policy, host, tool, input, script, before)
  local event = { tool_name = tool, tool_input = input, cwd = self.workspace, session_id = "s" }
  event.tool_use_id = host ~= "gemini" and "call" or nil
  local function send(name)
    event.hook_event_name = name
    local outcome = self:luaexec({ "hook", host, policy }, { stdin = lx.json.encode(event) })
    lu.assertEquals({ outcome.exit_code, outcome.stdout, outcome.stderr }, { 0, "", "" })
  end
  send(host == "gemini" and "BeforeTool" or "PreToolUse")
  self:sh(script)
  event.tool_response = { originalFile = before, returnDisplay = { originalContent = before } }
  send(host == "gemini" and "AfterTool" or "PostToolUse")
end

function suite:test_each_edit_can_be_undone()
  local tree = "find . | sort; find . -type f -exec stat -c '%n %a' {} + -exec cat {} + | sort"
  local patch =
    "*** Begin Patch\n*** Delete File: a\n*** Update File: b\n*** Move to: c\n*** End Patch"
  self:sh("echo a >a; echo b >b; chmod +x b")
  local states = {}
  for index, step in ipairs({
    { "claude", "Edit", { file_path = "a" }, "echo in place >a" },
    { "gemini", "replace", { file_path = "a" }, "echo replaced >new; mv new a" },
    { "gemini", "replace", { file_path = "a" }, "echo again >>a" },
    { "claude", "Write", { file_path = "d/e/f" }, "mkdir -p d/e; echo f >d/e/f" },
    { "codex", "apply_patch", { command = patch }, "rm a; cp b c; rm b" },
  }) do
    states[index] = self:sh(tree)
    edit(self, "agent", table.unpack(step))
  end
  local log = lx.json.decode(self:luaexec({ "log", "--json" }).stdout)
  for index = #states, 1, -1 do
    local outcome = self:luaexec({ "undo", log[#states + 1 - index].id })
    lu.assertEquals(self:sh(tree), states[index], outcome.stderr)
  end
end

function suite:test_an_edit_that_never_came_takes_no_blame_for_the_users_own()
  self:write("a", "a")
  lu.assertEquals(judge(self, "agent", "claude", "Edit", { file_path = "a" }), "none")
  self:write("a", "the user's")
  edit(self, "agent", "claude", "Edit", { file_path = "a" }, "echo >a")
  self:luaexec({ "undo" })
  lu.assertEquals(self:read("a"), "the user's")
end

function suite:test_what_the_user_saves_while_the_agent_asks_is_not_undone()
  local long = ("line\n"):rep(2000)
  for index, case in ipairs({ -- at the hook, as the agent reports it, and after an undo
    { "1\n", "1\nmine\n", "1\nmine\n" },
    { "1\r\n", "1\nmine\n", "1\r\nmine\r\n" },
    { "1\r\n2\n", "1\n2\n", "1\r\n2\n" },
    { "caf\xe9", "caf\u{FFFD}", "caf\xe9" },
    { long, "mine\n" .. long:sub(1, 5000) .. "[cut]", long },
    { "\u{FEFF}a\r\r\n", "a\r\n", "\u{FEFF}a\r\r\n" },
    { "a\r\nb\n", "a\nb\nmine\n", "a\nb\nmine\n" },
  }) do
    local host, tool =
      table.unpack(index % 2 == 0 and { "gemini", "replace" } or { "claude", "Edit" })
    self:write("d/a", case[1])
    edit(self, "agent", host, tool, { file_path = "d/a" }, "echo edited >d/a", case[2])
    lu.assertEquals(self:luaexec({ "undo" }).exit_code, 0)
    lu.assertEquals(self:read("d/a"), case[3])
  end
end

function suite:test_an_edit_is_in_the_audit_log()
  local policy =
    self:policy(('{ extends = "workspace", audit = %q }'):format(self.outside .. "/log"))
  edit(self, policy, "claude", "Write", { file_path = "a" }, "echo >a")
  lu.assertEquals(lx.json.decode(self:read("../outside/log")).request.paths, { "a" })
end

function suite:test_the_policys_own_code_is_consulted()
  local policy =
    '{ extends = "agent", decide = function(r) return r.paths[1] == "a" and "deny" or nil end }'
  expect(self, policy, "Write", "file_path", { a = "deny", b = "none" })
end

function suite:test_a_search_is_refused_only_where_it_could_show_a_secret()
  self:write(".env", "API_KEY=sk-live-4f9a8b7c6d5e4f3a2b1c\n")
  self:write("src/a.ts", "")
  for input, wanted in pairs({
    [{ pattern = "=" }] = "deny",
    [{ pattern = "api_key", include = "*.env" }] = "deny",
    [{ pattern = "render|API" }] = "deny",
    [{ pattern = "render|" }] = "deny",
    [{ pattern = "APIX?_(other)*[A-Z]+x{0}" }] = "deny",
    [{ pattern = "\\x41PI" }] = "deny",
    [{ pattern = "API", include = "!*.ts" }] = "deny",
    [{ pattern = "API", include = "*.{ts,env}" }] = "deny",
    [{ pattern = "API", include = "**/*.{ts,tsx}" }] = "none",
    [{ pattern = "API", path = "src" }] = "none",
    [{ pattern = "function\\s+render\\(|use(State|Effect)" }] = "none",
  }) do
    lu.assertEquals(judge(self, "agent", "opencode", "grep", input), wanted, lx.json.encode(input))
  end
  lu.assertEquals(
    judge(self, "agent", "gemini", "read_many_files", { include = { ".env*" } }),
    "deny"
  )
  lu.assertEquals(
    judge(self, "agent", "gemini", "read_many_files", { include = { "*.md" } }),
    "none"
  )
  lu.assertEquals(judge(self, "agent", "opencode", "glob", { pattern = "*" }), "none")
end

function suite:test_gemini_is_not_asked_about_a_tool_that_the_user_denies()
  local input = { file_path = "../outside/a" }
  lu.assertEquals(judge(self, "agent", "gemini", "write_file", input), "ask")
  self:write("~/.gemini/policies/a.toml", '[[rule]]\ntoolName = "write_file"\ndecision = "deny"')
  lu.assertEquals(judge(self, "agent", "gemini", "write_file", input), "deny")
  lu.assertEquals(judge(self, "agent", "gemini", "replace", input), "ask")
end

local function send(self, name, tool, input)
  local event = { hook_event_name = name, tool_name = tool, tool_input = input, session_id = "s" }
  event.cwd = self.workspace
  local outcome = self:luaexec({ "hook", "claude", "agent" }, { stdin = lx.json.encode(event) })
  lu.assertEquals({ outcome.exit_code, outcome.stderr }, { 0, "" })
  return outcome.stdout
end

function suite:test_a_command_cannot_redirect_a_path_until_its_call_is_over()
  for _, case in ipairs({
    { "Write", { file_path = "d/new" }, "ln -s ../../outside/a d/new", "d/new" },
    { "Read", { file_path = "d/e/../file" }, "mv -T d/e moved", "moved" },
    { "Read", { file_path = "link/file" }, "rm link && : >gone", "gone" },
    { "Grep", { path = "d" }, "ln -s /usr d/e/below", "d/e/below" },
  }) do
    local tool, input, change, sign = table.unpack(case)
    self:sh("rm -rf ./*; mkdir -p d/e; ln -s d link; : >../outside/a")
    lu.assertEquals(send(self, "PreToolUse", tool, input), "")
    local script = "ln -s d other && mv other free; " .. change
    local running = self:spawn({ scene.program, "agent", script })
    self:await("free")
    self:sh("sleep 0.1")
    lu.assertFalse(self:exists(sign), change)
    send(self, "PostToolUse", tool, input)
    lu.assertEquals({ running.wait().exit_code, self:exists(sign) }, { 0, true })
  end
end

function suite:test_a_call_whose_end_is_not_told_does_not_hold_up_the_next_command()
  self:write("a", "")
  send(self, "PreToolUse", "Edit", { file_path = "a" })
  local answer = lx.json.decode(send(self, "PreToolUse", "Bash", { command = "mv a b" }))
  self:sh(answer.hookSpecificOutput.updatedInput.command)
  lu.assertTrue(self:exists("b"))
end

return suite
