-- `luaexec setup`, in every test bed: what it does to an agent's files.
local lu = require "luaunit"
local scene = require "support.scene"

local lx = require "luaexec"

local suite = scene.suite()

local HOSTS = { "claude", "codex", "gemini", "opencode" }
local CLAUDE, GEMINI = "~/.claude/settings.json", "~/.gemini/settings.json"
local HOOKS, CONFIG = "~/.codex/hooks.json", "~/.codex/config.toml"

local function setup(self, status, ...)
  local outcome = self:luaexec({ "setup", ... })
  lu.assertEquals(outcome.exit_code, status, outcome.stdout .. outcome.stderr)
  return outcome.stdout .. outcome.stderr
end

local function files(self)
  return self:sh("cd; find . -name .local -prune -o ! -type d -exec cksum {} + | sort")
end

function suite:test_twice_is_once_and_remove_leaves_no_file()
  local empty = files(self)
  for _, host in ipairs(HOSTS) do
    lu.assertStrContains(setup(self, 0, host), "made " .. self.home)
    local once = files(self)
    lu.assertStrContains(setup(self, 0, host), "No file needed a change")
    lu.assertEquals(files(self), once)
    setup(self, 0, host, "--remove")
    lu.assertEquals(files(self), empty)
  end
  lu.assertFalse(self:exists("~/.gemini/extensions/luaexec"))
end

function suite:test_comments_and_layout_come_back_as_they_were()
  local other = '{ "matcher": "a", "hooks": [{ "type": "command", "command": "true" }] }'
  for _, text in ipairs({
    '{"a":1}',
    '// top\n{\n\t"a": "} // \\" [" // why\n\t/* last */\n}\n',
    '{\r\n    "a": null // why  \r\n}\r\n',
    '{\n  "hooks": {\n    "BeforeTool": [\n      '
      .. other
      .. ' // mine\n    ]\n  },\n  "b": 1.50\n}',
    '{ "hooks": { "BeforeTool": [' .. other .. "] } }\n",
    '{\n  "hooks": {\n    // none yet\n  }\n}\n',
    "{\n  // nothing\n}\n",
    '\xef\xbb\xbf{\n  "a": [1, 2,],\n}\n',
  }) do
    self:write(GEMINI, text)
    local said = setup(self, text:find("^\xef") and 1 or 0, "gemini")
    lu.assertStrMatches(said, ".*changed [^\n]*settings.json\n.*  %+[^\n]*hook gemini agent.*")
    local written = self:read(GEMINI)
    lu.assertEquals(written:find("[^\r]\n") == nil, text:find("\r") ~= nil, written)
    lu.assertStrContains(setup(self, text:find("^\xef") and 1 or 0, "gemini"), "No file needed")
    setup(self, 0, "gemini", "--remove")
    lu.assertEquals(self:read(GEMINI), text, written)
  end
end

function suite:test_it_says_when_the_agent_would_not_obey()
  self:write(CLAUDE, '{ "a": 1 // why\n}')
  lu.assertStrContains(setup(self, 1, "claude"), "it has comments, and the agent does not read")
  self:write(CLAUDE, '{ "disableAllHooks": true }')
  lu.assertStrContains(setup(self, 1, "claude"), "disableAllHooks is true")
  self:write(CONFIG, "[features]\nhooks = false\n")
  lu.assertStrContains(setup(self, 1, "codex"), "features.hooks is false")
end

function suite:test_a_file_that_is_not_understood_stops_all_changes()
  for _, case in ipairs({
    { "claude", CLAUDE, '{\n"a": 1\n"b": 2}', "line 3: a comma or } is missing" },
    { "claude", CLAUDE, "[]", "not a JSON object" },
    { "claude", CLAUDE, '{ "hooks": [] }', '"hooks" is not an object' },
    { "claude", CLAUDE, '{ "hooks": { "PreToolUse": 1 } }', "hooks.PreToolUse is not a list" },
    { "claude", CLAUDE, "\xff\xfe{\0}\0", "not UTF-8" },
    { "gemini", GEMINI, '{ "a": "b', "a string has no end" },
    { "codex", CONFIG, "model = [\n", "has no end" },
    { "codex", CONFIG, "a = 1\n[b\n", "line 2: a ] is missing" },
    { "codex", CONFIG, "[hooks]\nstate = {}\n", "hooks.state is written as one value" },
  }) do
    self:write(case[2], case[3])
    local before = files(self)
    local said = setup(self, 125, case[1])
    lu.assertStrContains(said, self:path(case[2]) .. ": ")
    lu.assertStrContains(said, case[4])
    lu.assertEquals(files(self), before)
  end
end

function suite:test_the_manuals_entry_is_replaced_and_its_policy_stays()
  local entry = '{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "%s" }] }'
  self:write(
    CLAUDE,
    ('{ "hooks": { "PreToolUse": [%s] } }'):format(
      entry:format("luaexec hook claude --timeout 5 workspace || exit 2")
    )
  )
  setup(self, 0, "claude")
  local groups = lx.json.decode(self:read(CLAUDE)).hooks.PreToolUse
  lu.assertEquals(#groups, 1)
  lu.assertStrContains(groups[1].matcher, "Monitor")
  lu.assertStrContains(groups[1].hooks[1].command, "hook claude --timeout 5 workspace || exit 2")

  self:write("it's mine.lua", "return { rules = { { deny = 'ls' } } }")
  setup(self, 0, "claude", "./it's mine.lua")
  local command = lx.json.decode(self:read(CLAUDE)).hooks.PreToolUse[1].hooks[1].command
  local event = { hook_event_name = "PreToolUse", tool_name = "Bash", cwd = self.workspace }
  event.tool_input = { command = "ls" }
  lu.assertStrContains(self:sh(command, { stdin = lx.json.encode(event), cwd = "/" }), '"deny"')
  lu.assertStrContains(setup(self, 125, "claude", "./missing.lua"), "missing.lua")
end

function suite:test_the_rest_of_codexs_settings_stays()
  for _, text in ipairs({
    '# mine\nmodel = "a" # why\nnote = """\n[hooks.state]\n"""\nlist = [\n  1, # ]\n  { a = \'[\' },\n]\n',
    '[projects."/a b"]\r\ntrust_level = "trusted"\r\n\r\n# end\r\n',
    "model = 'a' # and no newline",
    '[hooks.state."other:stop:0:0"]\ntrusted_hash = "sha256:0"\n',
    "[features]\nwrite_stdin_approval = true\n",
    "features = { a = true }\n",
  }) do
    self:write(CONFIG, text)
    setup(self, 0, "codex")
    lu.assertEquals(self:read(CONFIG):sub(1, #text), text)
    lu.assertStrContains(self:read(CONFIG), self:path(HOOKS) .. ":pre_tool_use:0:0")
    setup(self, 0, "--remove", "codex")
    lu.assertEquals(self:read(CONFIG), text)
  end
end

function suite:test_codex_goes_on_trusting_a_hook_that_moves_up()
  setup(self, 0, "codex")
  local hooks = lx.json.decode(self:read(HOOKS))
  table.insert(hooks.hooks.PreToolUse, { hooks = { { type = "command", command = "true" } } })
  self:write(HOOKS, lx.json.encode(hooks))
  local trust = '[hooks.state."%s:pre_tool_use:%d:0"]\ntrusted_hash = "sha256:0"\n'
  self:write(CONFIG, self:read(CONFIG) .. trust:format(self:path(HOOKS), 1))
  setup(self, 0, "codex", "--remove")
  lu.assertEquals(self:read(CONFIG), trust:format(self:path(HOOKS), 0))
end

function suite:test_a_link_and_a_mode_stay()
  self:write("~/dotfiles/claude.json", "{}\n")
  self:sh(
    "cd; mkdir .claude; chmod 600 dotfiles/*; ln -s ../dotfiles/claude.json .claude/settings.json"
  )
  setup(self, 0, "claude")
  lu.assertStrContains(self:read("~/dotfiles/claude.json"), "hook claude")
  setup(self, 0, "claude", "--remove")
  lu.assertEquals(self:sh("cd; stat -c %a dotfiles/*; cat .claude/settings.json"), "600\n{}\n")
end

function suite:test_it_follows_the_agents_own_variables()
  local env = { CLAUDE_CONFIG_DIR = self.outside .. "/claude" }
  lu.assertEquals(self:luaexec({ "setup", "claude" }, { env = env }).exit_code, 0)
  lu.assertEquals(
    { self:exists("../outside/claude/settings.json"), self:exists(CLAUDE) },
    { true, false }
  )
end

function suite:test_check_claims_nothing_of_an_agent_that_is_missing()
  setup(self, 0, "claude")
  local outcome = self:luaexec({ "setup", "claude", "--check" }, { env = { PATH = self.outside } })
  lu.assertEquals(outcome.exit_code, 1)
  lu.assertStrContains(outcome.stdout, "claude could not start")
end

function suite:test_the_scripted_model_takes_a_request_that_comes_in_pieces()
  local model <close> = require("luaexec.frontends.setup.model")("messages")
  local port, secret = model.url:match(":(%d+)(/.*)")
  local client = "exec 3<>/dev/tcp/127.0.0.1/%s; printf 'POST %s/messages HTTP/1.1\\r\\n' >&3\n"
    .. "sleep 0.1; printf 'Content-Length: 2\\r\\n\\r\\n{}' >&3; cat <&3"
  lu.assertStrContains(self:sh(client:format(port, secret)), "Done.")
end

local function with_hook(self, fields)
  self:write(CLAUDE, ('{ "hooks": { "PreToolUse": [{ "hooks": [{ %s }] }] } }'):format(fields))
end

function suite:test_a_line_that_does_more_than_run_the_hook_is_left_alone()
  for _, command in ipairs({
    "~/bin/audit.sh && luaexec hook claude agent",
    "XDG_STATE_HOME=/x luaexec hook claude agent",
    "luaexec hook claude agent 2>>log",
    "luaexec hook claude agent || true",
    "luaexec hook claude agent # mine",
    "nice luaexec hook claude agent",
  }) do
    with_hook(self, ('"command": %q'):format(command))
    local before = files(self)
    lu.assertStrContains(setup(self, 125, "claude"), "a part of a longer line")
    lu.assertStrContains(setup(self, 125, "claude", "--remove"), "a part of a longer line")
    lu.assertEquals(files(self), before)
  end
end

function suite:test_an_entry_keeps_its_other_fields_unless_they_would_let_calls_through()
  for given, kept in pairs({
    ['"timeout": 90, "statusMessage": "a"'] = { timeout = 90, statusMessage = "a" },
    ['"timeout": 1, "async": true'] = {},
  }) do
    with_hook(self, given .. ', "command": "~/bin/luaexec hook claude agent"')
    setup(self, 0, "claude")
    kept.command = scene.program .. " hook claude agent || exit 2"
    lu.assertEquals(lx.json.decode(self:read(CLAUDE)).hooks.PreToolUse[1].hooks, { kept })
  end
end

function suite:test_codex_lets_a_model_type_however_its_features_are_written()
  for _, text in ipairs({ "", "[features] # mine\na = 1\n[b]\n", "features.a = 1\n[b]\n" }) do
    self:write(CONFIG, text .. "# end\n")
    setup(self, 0, "codex")
    local read = require("luaexec.base.toml").decode(self:read(CONFIG))
    lu.assertEquals(tostring(read.features.write_stdin_approval), "false")
    setup(self, 0, "--remove", "codex")
    lu.assertEquals(self:read(CONFIG), text .. "# end\n")
  end
end

function suite:test_opencodes_shell_runs_the_users_commands_and_none_of_an_unknown_tool()
  lu.skipIf(self:sh("command -v node || :") == "", "node is not installed")
  setup(self, 0, "opencode")
  self:write("a.mjs", self:read("~/.config/opencode/plugins/luaexec.js") .. [[
    import { spawnSync } from "node:child_process";
    const plugin = await Luaexec({ directory: process.cwd() }), settings = {};
    await plugin.config(settings);
    await plugin["tool.execute.before"]({ tool: "new", callID: "model" }, { args: {} });
    for (const callID of ["model", "user"]) {
      await plugin["shell.env"]({ callID }, process);
      spawnSync(settings.shell, ["-c", `: >${callID}`]);
    }
  ]])
  self:sh("node a.mjs")
  lu.assertEquals({ self:exists("model"), self:exists("user") }, { false, true })
end

function suite:test_check_names_a_tool_that_takes_a_command_and_gets_no_hook()
  local tool = '{ "name": "%s", "input_schema": { "properties": { "command": {} } } }'
  local body = ('{ "messages": [], "tools": [%s, %s] }'):format(
    tool:format("Bash"),
    tool:format("Run")
  )
  self:write(
    "bin/claude",
    ("#!/bin/sh\nexec curl -sd '%s' $ANTHROPIC_BASE_URL/messages"):format(body)
  )
  self:sh("chmod +x bin/claude")
  local env = { PATH = self.workspace .. "/bin:" .. self.env.PATH }
  local said = self:luaexec({ "setup", "claude", "--check" }, { env = env }).stdout
  lu.assertStrContains(
    said,
    "NOT CONFINED  other tools: these take a command, and get no hook: Run\n"
  )
end

return suite
