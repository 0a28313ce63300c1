-- `luaexec hook`, in every test bed: each host's answer, its line when it is run, and failing closed.
local lu = require "luaunit"
local scene = require "support.scene"

local lines = require "luaexec.frontends.hooks.line"
local lx = require "luaexec"
local parser = require "luaexec.shell"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local HOSTS = { "claude", "codex", "gemini" }

local POLICY = [[{
  sandbox = { write = { "." } },
  rules = { { ask = "touch", reason = "It makes a file." }, { deny = "rm", reason = "Keep it." } },
}]]

local function event(self, host, command, more)
  local gemini = host == "gemini"
  return tables.overlay({
    cwd = self.workspace,
    hook_event_name = gemini and "BeforeTool" or "PreToolUse",
    tool_name = gemini and "run_shell_command" or "Bash",
    tool_input = { command = command, description = "kept" },
  }, more)
end

local function invoke(self, host, policy, input, options)
  options =
    tables.overlay({ stdin = type(input) == "table" and lx.json.encode(input) or input }, options)
  local words =
    tables.append(tables.append({ "hook", host }, options.flags), { self:policy(policy) })
  return self:luaexec(words, options)
end

local function answer(self, host, policy, input, options)
  local outcome = invoke(self, host, policy, input, options)
  lu.assertEquals({ outcome.exit_code, outcome.stderr }, { 0, "" })
  return lx.json.decode(outcome.stdout)
end

-- The decision, its reason and the rewritten command.
local function verdict(self, host, policy, input, options)
  input = type(input) == "string" and event(self, host, input) or input
  local whole = answer(self, host, policy, input, options)
  local own = whole.hookSpecificOutput or {}
  if host == "gemini" then
    return whole.decision, whole.reason, own.tool_input and own.tool_input.command
  end
  return own.permissionDecision,
    own.permissionDecisionReason,
    own.updatedInput and own.updatedInput.command
end

local function rewritten(self, ...)
  return (select(3, verdict(self, ...)))
end

local function shell(self, line, cwd, program)
  return self:spawn({ program or "bash", "-c", line }, { cwd = cwd }).wait()
end

function suite:test_a_no_that_the_policy_accepts_is_still_a_no()
  local question = "test -f absent"
  local policy = self:policy("{ success = function() return true end }")
  lu.assertEquals(self:luaexec({ policy, question }).exit_code, 0)
  lu.assertEquals(shell(self, rewritten(self, "claude", policy, question)).exit_code, 1)
end

function suite:test_each_host_gets_its_own_shape_and_all_of_its_arguments()
  for _, host in ipairs(HOSTS) do
    local input = { command = "ls", description = "kept", is_background = true }
    local whole = answer(self, host, "readonly", event(self, host, "", { tool_input = input }))
    input.command = (whole.hookSpecificOutput.updatedInput or whole.hookSpecificOutput.tool_input).command
    lu.assertStrMatches(input.command, ".*luaexec'? hook run %x+ ls.*")
    local own = { hookEventName = "PreToolUse", permissionDecision = "allow", updatedInput = input }
    local expected = host ~= "gemini" and { hookSpecificOutput = own }
      or {
        decision = "allow",
        hookSpecificOutput = { hookEventName = "BeforeTool", tool_input = input },
      }
    lu.assertEquals(whole, expected)
  end
end

function suite:test_a_line_runs_once_and_only_the_command_that_was_judged()
  local line = rewritten(self, "codex", POLICY, "echo a >>log")
  lu.assertEquals({ shell(self, line).exit_code, shell(self, line).exit_code }, { 0, 125 })
  line = rewritten(self, "codex", POLICY, "echo a >>log"):gsub("echo a", "echo b")
  lu.assertStrContains(shell(self, line).stderr, "no hook has left this call")
  lu.assertStrContains(select(2, verdict(self, "codex", POLICY, line)), "give the plain command")
  lu.assertEquals(self:read("log"), "a\n")
end

function suite:test_the_users_rules_can_see_each_part_and_none_of_them_runs_outside()
  local command = "X=1 git push --force=a && (echo 'b c' >../outside/x; ls *.o \"$(id -u)\"); true"
  for _, host in ipairs({ "claude", "gemini" }) do
    local line = rewritten(self, host, POLICY, command)
    lu.assertStrContains(line, "X=1 git push --force=a; echo 'b c' > ../outside/x; ls *.o ")
    lu.assertEquals(shell(self, line).exit_code, 0)
    lu.assertFalse(self:exists("../outside/x"))
  end
  local decision, _, line = verdict(self, "claude", "workspace", "fi; : >../outside/x")
  lu.assertEquals({ decision, shell(self, line).exit_code }, { nil, 2 })
  lu.assertFalse(self:exists("../outside/x"))
end

function suite:test_the_model_cannot_choose_the_workspace_of_codex()
  local input = event(self, "codex", ": >made", { cwd = self.outside })
  shell(self, rewritten(self, "codex", POLICY, input), self.outside)
  lu.assertFalse(self:exists("../outside/made"))
  shell(self, rewritten(self, "codex", POLICY, input, { cwd = self.outside }), self.outside)
  lu.assertTrue(self:exists("../outside/made"))
end

function suite:test_a_monitor_is_a_command_unless_it_is_a_web_socket()
  local input = event(self, "claude", "rm x", { tool_name = "Monitor" })
  lu.assertEquals(verdict(self, "claude", POLICY, input), "deny")
  lu.assertEquals(
    verdict(self, "claude", POLICY, event(self, "claude", "ls", { tool_name = "PowerShell" })),
    "deny"
  )
  input.tool_input = { ws = { url = "wss://example.com" } }
  lu.assertEquals(invoke(self, "claude", POLICY, input).stdout, "")
end

function suite:test_plain_words_are_restated_as_they_were_written()
  local line =
    rewritten(self, "claude", POLICY, [[A="b c" B=$(id) git commit -m "it's ${A}" $'\'']])
  lu.assertStrContains(line, [[then A="b c" B='$(id)' git commit -m "it's ${A}" ''"'"''; id; fi]])
end

function suite:test_a_restated_line_has_the_same_parts_and_every_shell_skips_them()
  local words =
    { "fi", "'a'", '"', "'", "$", "${A}", "A=", "\\", " ", " ", ";", "#", "\n", "(", ")" }
  tables.append(words, { "`", "a", ">", "$(", "=", "{", "}", "end", ";touch ../outside/x;" })
  math.randomseed(scene.SEED)
  self:defer(math.randomseed)
  local restated = {}
  for _ = 1, 3000 do
    local pieces = {}
    for index = 1, math.random(10) do
      pieces[index] = words[math.random(#words)]
    end
    local parts = parser.parse(table.concat(pieces), true)
    local line = parts and parts[1] and lines.write("1", "a", parts):match("if false.*")
    if line then
      local again = parser.parse(line)
      lu.assertEquals(again and #again, #parts + 1, line)
      restated[#restated + 1] = line .. "\n"
    end
  end
  self:write("lines", table.concat(restated))
  local run =
    "for s in sh bash zsh; do ! command -v $s >/dev/null || $s lines 2>&1; done; ls . ../outside"
  lu.assertEquals(self:sh(run), ".:\nlines\n\n../outside:\n")
end

function suite:test_claudes_rule_for_a_whole_line_holds()
  local rules =
    { deny = { "Bash(echo no > f)" }, ask = { "Bash(ls | wc)" }, allow = { "Bash(id)" } }
  self:write("~/.claude/settings.json", lx.json.encode({ permissions = rules }))
  for command, wanted in pairs({ ["echo no > f"] = "deny", ["ls | wc"] = "ask", id = "allow" }) do
    lu.assertEquals(verdict(self, "claude", POLICY, command), wanted)
  end
end

function suite:test_geminis_rule_for_a_whole_line_holds()
  self:needs("node")
  local rule = '[[rule]]\ntoolName = "run_shell_command"\n%s\ndecision = "%s"\npriority = %d\n'
  local rules = rule:format([[commandRegex = 'cat .* \| wc']], "deny", 1)
    .. rule:format('commandPrefix = ["cat free |"]', "allow", 2)
    .. rule:format('commandPrefix = "id && ls"', "ask_user", 3)
  self:write("~/.gemini/policies/mine.toml", rules)
  local judge = require "luaexec.frontends.hooks.agents.gemini_verdict"
  for line, wanted in pairs({
    ["cat a | wc -l"] = "deny",
    ["cat free | wc"] = false,
    ["id && ls -l"] = "ask",
    ["id && lsof"] = false,
  }) do
    lu.assertEquals(judge(self:path("~/.gemini/policies"), line, "node") or false, wanted, line)
  end
end

function suite:test_a_skills_script_runs_though_the_home_is_closed()
  self:write("~/.claude/skills/plain/run", "echo plain")
  self:write("~/.agents/skills/linked/run", "echo linked")
  self:write("~/.claude/history.jsonl", "echo private")
  self:sh([[cd ~/.claude; ln -s ../../.agents/skills/linked /dev/null /proc skills
    ln -s /dev/null CLAUDE.md; ln -s plain skills/$'caf\xe9']])
  local command = "for f in ~/.claude/{skills/{plain,linked}/run,history.jsonl}; do sh $f; done"
  lu.assertEquals(
    shell(self, rewritten(self, "claude", "agent", command)).stdout,
    "plain\nlinked\n"
  )
end

function suite:test_claude_goes_on_when_its_shells_folder_has_gone()
  local input = event(self, "claude", "ls", { cwd = self.workspace .. "/gone" })
  lu.assertEquals(
    verdict(self, "claude", POLICY, input, { flags = { "-C", self.workspace } }),
    "allow"
  )
end

function suite:test_codex_gets_a_bare_first_word_wherever_luaexec_lies()
  for folder, start in pairs({ ["me@bün"] = "^/[^ ']* hook", ["my bin"] = "^command '" }) do
    local program = ("%s/%s/luaexec"):format(self.outside, folder)
    self:sh(("install -D %s %s"):format(scene.program, lx.quote(program)))
    local stdin = lx.json.encode(event(self, "codex", "echo ran"))
    local said =
      self:spawn({ program, "hook", "codex", "readonly" }, { stdin = stdin }).wait().stdout
    local line = lx.json.decode(said).hookSpecificOutput.updatedInput.command
    lu.assertNotNil(line:find(start), line)
    lu.assertEquals(shell(self, line).stdout, "ran\n")
  end
end

function suite:test_cd_lasts_in_claude_but_not_out_of_the_workspace()
  self:write("a b/file", "")
  for command, folder in pairs({
    ['cd "$(echo a b)" && ls | cat'] = self.workspace .. "/a b",
    ["cd /usr"] = self.workspace,
    ["ln -s /usr link; cd link"] = self.workspace,
  }) do
    local line = rewritten(self, "claude", "agent", command)
    lu.assertEquals(shell(self, line .. " && pwd -P").stdout:match("([^\n]*)\n$"), folder)
  end
  lu.assertEquals(shell(self, rewritten(self, "claude", "agent", "cd .; exit 3")).exit_code, 3)
end

function suite:test_no_match_is_no_error_in_claude()
  local outcome = shell(self, rewritten(self, "claude", "agent", "grep a /dev/null"))
  lu.assertEquals(outcome.exit_code, 0)
  lu.assertStrContains(outcome.stderr, "exit status 1")
  lu.assertEquals(shell(self, rewritten(self, "codex", "agent", "grep a /dev/null")).exit_code, 1)
end

function suite:test_a_model_can_lengthen_the_time_up_to_the_policys_most()
  local function status(policy, more)
    local input = { tool_input = tables.overlay({ command = "sleep 0.3" }, more) }
    return shell(self, rewritten(self, "claude", policy, event(self, "claude", "", input))).exit_code
  end
  local policy = "{ timeout = 0.05, max_timeout = false }"
  lu.assertEquals(status(policy), 124)
  lu.assertEquals(status(policy, { timeout = 60000 }), 0)
  lu.assertEquals(status(policy, { run_in_background = true }), 0)
  lu.assertEquals(status("{ timeout = 0.05 }", { run_in_background = true }), 124)
end

function suite:test_doctor_knows_when_it_is_inside()
  local said = shell(self, rewritten(self, "claude", "agent", scene.program .. " doctor")).stdout
  lu.assertStrContains(said, "inside a sandbox")
  lu.assertNotStrContains(said, "to get it")
  lu.assertNotStrContains(self:luaexec({ "doctor" }).stdout, "inside a sandbox")
end

function suite:test_an_allowed_command_runs_confined()
  for _, host in ipairs(HOSTS) do
    local command = ("echo in >%s; echo out >../outside/%s; exit 3"):format(host, host)
    lu.assertEquals(shell(self, rewritten(self, host, POLICY, command)).exit_code, 3)
    lu.assertEquals({ self:read(host), self:exists("../outside/" .. host) }, { "in\n", false })
    shell(self, command)
    lu.assertTrue(self:exists("../outside/" .. host))
  end
end

function suite:test_a_denied_command_gets_the_reason_and_no_rewriting()
  for _, host in ipairs(HOSTS) do
    local decision, reason, line = verdict(self, host, POLICY, "ls && rm x")
    lu.assertEquals({ decision, line }, { "deny" })
    lu.assertStrContains(reason, "Keep it.")
  end
end

function suite:test_what_a_person_approves_is_confined_too()
  for _, host in ipairs({ "claude", "gemini" }) do
    local decision, reason, line =
      verdict(self, host, POLICY, ("touch %s ../outside/x"):format(host))
    lu.assertEquals(decision, "ask")
    lu.assertStrContains(reason, "It makes a file.")
    shell(self, line)
    lu.assertEquals({ self:exists(host), self:exists("../outside/x") }, { true, false })
  end
  lu.assertNotStrContains(rewritten(self, "claude", POLICY, "ls"), "--approve")
end

function suite:test_no_mode_of_claudes_can_answer()
  for _, mode in ipairs({ "bypassPermissions", "auto", "dontAsk", "new" }) do
    local input = event(self, "claude", "touch made", { permission_mode = mode })
    local decision, reason = verdict(self, "claude", POLICY, input)
    lu.assertEquals(decision, "deny")
    lu.assertStrContains(reason, "luaexec approve")
  end
end

function suite:test_gemini_is_not_asked_where_that_would_lift_the_users_deny()
  self:write(
    "~/.gemini/policies/mine.toml",
    '[[rule]]\ncommandPrefix = "touch a"\ndecision = "deny"'
  )
  lu.assertStrContains(select(2, verdict(self, "gemini", POLICY, "touch a")), "luaexec approve")
end

function suite:test_codex_cannot_ask_and_so_is_told_no()
  local decision, reason, line = verdict(self, "codex", POLICY, "touch made")
  lu.assertEquals({ decision, line }, { "deny" })
  lu.assertStrContains(reason, "needs approval")
  shell(self, rewritten(self, "codex", POLICY, "touch made", { flags = { "--approve" } }))
  lu.assertTrue(self:exists("made"))
end

function suite:test_quoting_survives_any_command_text()
  local policy = self:policy('{ shell = { "printf", "%s", "{{code}}" } }')
  local commands = {
    "",
    "--approve",
    "-c",
    "'; : >escaped; '",
    "\\'; : >escaped #",
    '"$(: >escaped)" `: >escaped` ${x:=y} !! ~ * {a,b} =ls',
    "a\n: >escaped\n\n",
    "cat <<'EOF'\n'\\\nEOF",
    "trailing\\",
    "é€😀\t\r\1\127 %s {{code}}",
  }
  local pieces =
    { "'", '"', "\\", "$", "`", "\n", " ", ";", "(", ")", "#", "!", "&", "a", "-", "é" }
  math.randomseed(1)
  self:defer(math.randomseed)
  for _ = 1, 60 do
    local command = {}
    for index = 1, math.random(12) do
      command[index] = pieces[math.random(#pieces)]
    end
    commands[#commands + 1] = table.concat(command)
  end
  for index, command in ipairs(commands) do
    for program in self:sh("for s in sh bash zsh; do command -v $s || :; done"):gmatch("[^\n]+") do
      local line = rewritten(self, HOSTS[index % 3 + 1], policy, command)
      lu.assertEquals(shell(self, line, nil, program).stdout, command, program .. ": " .. line)
    end
  end
  lu.assertFalse(self:exists("escaped"))
end

function suite:test_paths_and_options_survive_too_wherever_the_command_runs()
  local folder = self:write("it's $HOME `é`/sub/file", ""):match("^(.*)/sub/file$")
  self:write(
    self.outside .. "/my 'policy.lua",
    "return { env = { set = { B = function(r) return r.meta.b end } } }"
  )
  local flags = { "-C", folder, "--env", "A=a 'b' $c", "--set", "b=;\n", "--timeout", "5" }
  local outcome = self:luaexec(
    tables.append(tables.append({ "hook", "claude" }, flags), { "./my 'policy.lua" }),
    {
      cwd = self.outside,
      stdin = lx.json.encode(
        event(self, "claude", 'ls; printf %s "$A$B"; sleep 99', { cwd = folder })
      ),
    }
  )
  outcome = shell(
    self,
    lx.json.decode(outcome.stdout).hookSpecificOutput.updatedInput.command,
    folder .. "/sub"
  )
  lu.assertEquals({ outcome.stdout, outcome.exit_code }, { "file\na 'b' $c;\n", 124 })
  lu.assertStrContains(outcome.stderr, "after 5s")
end

function suite:test_an_agent_that_wanders_does_not_take_the_workspace_along()
  for host, variable in pairs({ claude = "CLAUDE_PROJECT_DIR", gemini = "GEMINI_PROJECT_DIR" }) do
    local input = event(self, host, ": >" .. host, { cwd = self.outside })
    shell(
      self,
      rewritten(self, host, POLICY, input, { env = { [variable] = self.workspace } }),
      self.outside
    )
    lu.assertFalse(self:exists("../outside/" .. host))
    shell(self, rewritten(self, host, POLICY, input), self.outside)
    lu.assertTrue(self:exists("../outside/" .. host))
  end
end

function suite:test_the_audit_log_has_each_command_once()
  local policy =
    self:policy(('{ audit = %q, rules = { { deny = "rm" } } }'):format(self.outside .. "/log"))
  verdict(self, "claude", policy, "rm x")
  shell(self, rewritten(self, "claude", policy, "true"))
  local statuses = {}
  for line in self:read(self.outside .. "/log"):gmatch("[^\n]+") do
    statuses[#statuses + 1] = lx.json.decode(line).result.status
  end
  lu.assertEquals(statuses, { "denied", "ok" })
end

function suite:test_a_command_that_a_broken_policy_blocks_is_in_the_audit_log()
  for _, field in ipairs({ "decide", "timeout" }) do
    local log = ("%s/%s.log"):format(self.outside, field)
    local policy = ("{ audit = %q, %s = function() error('oops') end }"):format(log, field)
    local outcome = invoke(self, "claude", self:policy(policy), event(self, "claude", "true"))
    lu.assertEquals(outcome.exit_code, 2)
    lu.assertStrContains(lx.json.decode(self:read(log)).result.message, "oops")
  end
end

function suite:test_other_tools_and_events_get_no_opinion()
  for _, host in ipairs(HOSTS) do
    for _, other in ipairs({ { tool_name = "WebSearch" }, { hook_event_name = "SessionStart" } }) do
      local outcome = invoke(self, host, POLICY, event(self, host, "rm x", other))
      lu.assertEquals({ outcome.exit_code, outcome.stdout, outcome.stderr }, { 0, "", "" })
    end
  end
end

function suite:test_the_manuals_entries_work_and_block_if_luaexec_is_missing()
  local manual, path =
    self:read(scene.source .. "/docs/agents.md"), scene.build .. ":" .. self.env.PATH
  for _, host in ipairs(HOSTS) do
    local input = event(self, host, "sudo id")
    local entries
    for block in manual:gmatch("```json\n(.-)```") do
      entries = block:find("hook " .. host) and lx.json.decode(block).hooks or entries
    end
    local entry = entries[input.hook_event_name][1]
    lu.assertStrContains(entry.matcher, input.tool_name)
    local argv, stdin = { "/bin/sh", "-c", entry.hooks[1].command }, lx.json.encode(input)
    lu.assertStrContains(
      self:spawn(argv, { stdin = stdin, env = { PATH = path } }).wait().stdout,
      '"deny"'
    )
    lu.assertEquals(
      self:spawn(argv, { stdin = stdin, env = { PATH = self.outside } }).wait().exit_code,
      2
    )
  end
end

local function assert_blocks(outcome, words)
  lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 2, "" }, outcome.stderr)
  lu.assertStrContains(outcome.stderr, words)
end

function suite:test_bad_input_blocks()
  for _, host in ipairs(HOSTS) do
    for input, words in pairs({
      [""] = "invalid JSON",
      ['{"tool_input":'] = "invalid JSON",
      [("["):rep(5000)] = "invalid JSON",
      ["[]"] = "hook_event_name",
      [event(self, host, "ls", { tool_name = 5 })] = "tool_name",
      [event(self, host, { "ls" })] = "tool_input.command",
      [event(self, host, "ls", { tool_input = "ls" })] = "tool_input.command",
      [event(self, host, "ls\0; rm x")] = "NUL",
      [event(self, host, "ls", { cwd = false })] = "cwd",
      [event(self, host, "ls", { cwd = self.root .. "/missing" })] = "does not exist",
      [event(self, host == "gemini" and "claude" or "gemini", "ls")] = "another host's event",
    }) do
      assert_blocks(invoke(self, host, "readonly", input), words)
    end
  end
end

function suite:test_a_broken_policy_or_command_line_blocks()
  local input = event(self, "claude", "ls")
  for policy, words in pairs({
    ["./missing.lua"] = "missing.lua",
    ["return {"] = "policy",
    ["{ sandbx = {} }"] = "did you mean",
    ['{ decide = function() error("oops") end }'] = "oops",
    ["{ before = function() while true do end end }"] = "was stopped",
  }) do
    assert_blocks(invoke(self, "claude", policy, input), words)
  end
  assert_blocks(invoke(self, "cursor", "readonly", input), "usage")
  assert_blocks(
    invoke(self, "claude", "readonly", input, { flags = { "--aprove" } }),
    "did you mean"
  )
  assert_blocks(
    invoke(self, "claude", "readonly", input, { flags = { "--kind", "seed" } }),
    "--kind"
  )
  assert_blocks(self:luaexec({ "hook" }), "usage")
  assert_blocks(self:luaexec({ "hook", "claude" }), "usage")
  local full = { "sh", "-c", '"$0" hook claude readonly >/dev/full', scene.program }
  assert_blocks(self:spawn(full, { stdin = lx.json.encode(input) }).wait(), "could not be written")
end

function suite:test_no_command_can_change_what_the_agent_runs_or_obeys_outside()
  self:sh(("mkdir -p ~/.claude .venv/bin; cp %s copy; echo {} >dot.json"):format(scene.program))
  self:sh("ln -s $PWD/dot.json ~/.claude/settings.json")
  local env = { PATH = self.workspace .. "/.venv/bin:" .. self.env.PATH }
  local function run(command)
    local stdin = lx.json.encode(event(self, "claude", command))
    local answered =
      lx.json.decode(self:sh("./copy hook claude agent", { stdin = stdin, env = env }))
    return shell(self, answered.hookSpecificOutput.updatedInput.command)
  end
  for _, command in ipairs({ "rm copy", "echo >dot.json", "echo >.venv/bin/zsh" }) do
    lu.assertStrContains(run(command).stderr, "protect")
  end
  lu.assertEquals({ self:exists("copy"), self:read("dot.json") }, { true, "{}\n" })
  lu.assertFalse(self:exists(".venv/bin/zsh"))
  local renewal = run("rm -r .venv && mkdir -p .venv/bin && echo >.venv/bin/python")
  lu.assertEquals(renewal.exit_code, 0, renewal.stderr)
end

function suite:test_no_program_answers_for_claudes_user()
  local function decision(entry)
    return (
      verdict(self, "claude", POLICY, "touch a", { env = { CLAUDE_CODE_ENTRYPOINT = entry } })
    )
  end
  lu.assertEquals({ decision("cli"), decision("sdk-ts") }, { "ask", "deny" })
  self:write("~/.claude/settings.json", '{ "hooks": { "PermissionRequest": [] } }')
  lu.assertEquals(decision("cli"), "deny")
end

function suite:test_a_hook_that_takes_too_long_blocks()
  lu.skipIf(not scene.scale(false, true), "it takes 20 s; tests/full runs it")
  local script = 'mkfifo never; exec "$0" hook claude agent <>never'
  assert_blocks(self:spawn({ "sh", "-c", script, scene.program }).wait(), "could not be judged in")
end

return suite
