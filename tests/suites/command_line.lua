-- luaexec as a Unix wrapper, on pipes and on a terminal.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local suite = scene.suite()

function suite:shell(script)
  return self:spawn({ "bash", "-c", script, scene.program }).wait()
end

function suite:test_one_word_is_a_line_and_several_are_an_argv()
  lu.assertEquals(self:luaexec({ "readonly", "echo $((1 + 1))" }).stdout, "2\n")
  lu.assertEquals(self:luaexec({ "readonly", "-c", "echo $((1 + 1))" }).stdout, "2\n")
  lu.assertEquals(
    self:luaexec({ "readonly", "echo", "$((1 + 1))", "--json" }).stdout,
    "$((1 + 1)) --json\n"
  )
  lu.assertEquals(self:luaexec({ "readonly", "--", "echo hello" }).exit_code, 127)
end

function suite:test_streams_and_the_status_pass_through_with_no_word_added()
  local outcome = self:luaexec({ "readonly", "cat; echo err >&2; exit 7" }, { stdin = "in\0\xff" })
  lu.assertEquals({ outcome.stdout, outcome.stderr, outcome.exit_code }, { "in\0\xff", "err\n", 7 })
  lu.assertEquals(
    self:luaexec({ self:policy("{ stdin = false }"), "cat" }, { stdin = "in" }).stdout,
    ""
  )
end

function suite:test_output_is_live()
  local running = self:start({ "readonly", "echo first; until test -e go; do sleep 0.01; done" })
  scene.eventually("the first line", function()
    return running.stdout:text() == "first\n"
  end)
  self:write("go", "")
  lu.assertEquals(running.wait().exit_code, 0)
end

function suite:test_output_is_whole_even_for_a_slow_reader()
  local policy = self:policy('{ idle_timeout = "500ms" }')
  local outcome =
    self:shell(('set -o pipefail; "$0" %s seq 1000000 | (sleep 1; cksum)'):format(policy))
  lu.assertEquals({ outcome.stdout, outcome.exit_code }, { self:sh("seq 1000000 | cksum"), 0 })
end

function suite:test_a_reader_that_leaves_ends_the_command_quietly()
  local outcome = self:shell('"$0" readonly -- yes | head -1; echo ${PIPESTATUS[0]}')
  lu.assertEquals({ outcome.stdout, outcome.stderr }, { "y\n141\n", "" })
end

function suite:test_output_that_is_lost_is_an_error()
  local outcome = self:shell('"$0" readonly echo hello >/dev/full')
  lu.assertEquals(outcome.exit_code, 125)
  lu.assertStrContains(outcome.stderr, "No space left")
end

function suite:test_closed_streams_do_no_harm()
  lu.assertEquals(self:shell('"$0" readonly "cat; echo hello; exit 3" <&- >&- 2>&-').exit_code, 3)
end

function suite:test_without_streaming_the_judged_result_is_printed()
  local policy = self:policy(
    "{ capture = { stream = false }, after = function(r) r.stdout = r.stdout:upper() end }"
  )
  lu.assertEquals(self:luaexec({ policy, "echo quiet" }).stdout, "QUIET\n")
end

function suite:test_its_own_words_go_to_stderr_behind_its_name()
  local outcome = self:luaexec({ "--timeout=50ms", "readonly", "sleep 99" })
  lu.assertEquals(
    { outcome.stdout, outcome.stderr },
    { "", "luaexec: the command timed out after 50ms\n" }
  )
  lu.assertStrMatches(
    self:luaexec({ "readonly", "touch x" }).stderr,
    ".*\nluaexec: [^\n]*sandbox.write would allow it[^\n]*\n"
  )
end

function suite:test_redacting_data_is_not_silent()
  local options = { env = { A_TOKEN = "secret-value" } }
  local outcome = self:luaexec({ "readonly", "echo secret-value" }, options)
  lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 0, "[REDACTED]\n" })
  lu.assertStrContains(outcome.stderr, "capture.redact")
  lu.assertEquals(self:luaexec({ "readonly", "echo other" }, options).stderr, "")
  local twice =
    self:policy('{ run = function(plan, _, run) run(plan) return run { argv = { "true" } } end }')
  lu.assertStrContains(
    self:luaexec({ twice, "echo secret-value" }, options).stderr,
    "capture.redact"
  )
end

function suite:test_a_usage_error_names_its_cause()
  for words, argv in pairs({
    ["usage:"] = {},
    ["no command"] = { "readonly" },
    ["run `luaexec wrap claude`"] = { "claude" },
    ["did you mean undo?"] = { "udno" },
    ["cluade is not an agent"] = { "setup", "cluade" },
    ["check goes before the options"] = { "--approve", "check", "readonly", "true" },
    ["--timeout=5 stands after the policy"] = { "readonly", "--timeout=5", "true" },
    ["did you mean --timeout?"] = { "--timout", "1", "readonly", "true" },
    ["--cwd needs a value"] = { "--cwd" },
    ["NAME=VALUE"] = { "--env", "A", "readonly", "true" },
    ["--bogus is not an option; see --help"] = { "--bogus", "readonly", "true" },
    ["or 2m, or none"] = { "--timeout", "soon", "readonly", "true" },
    ["--timeout takes a time"] = { "--timeout", "0", "readonly", "true" },
    ["options go before it"] = { "readonly", "--json", "true" },
    ["-c takes one word"] = { "readonly", "-c", "echo", "a" },
    ["argv is empty"] = { "readonly", "--" },
    ["not a shipped policy"] = { "init", "nothing" },
    ["usage: luaexec init"] = { "init", "--json" },
    ["> FILE"] = { "init", "my.lua" },
    ["usage: luaexec doctor"] = { "doctor", "-C", "." },
    ["usage: luaexec test"] = { "test" },
    ["--json does not apply"] = { "test", "--json", "agent" },
  }) do
    local outcome = self:luaexec(argv)
    lu.assertEquals(
      { outcome.exit_code, outcome.stdout, outcome.stderr:sub(1, 9) },
      { 125, "", "luaexec: " }
    )
    lu.assertStrContains(outcome.stderr, words)
  end
end

function suite:test_a_bad_option_still_yields_a_result_under_json()
  local result = self:run("readonly", "true", { flags = { "--env", "A" } })
  lu.assertEquals({ result.status, result.message }, { "error", "--env takes NAME=VALUE" })
end

function suite:test_help_and_version()
  lu.assertStrContains(self:luaexec({ "--help" }).stdout, "workspace")
  lu.assertEquals(self:luaexec({ "help" }).stdout, self:luaexec({ "--help" }).stdout)
  lu.assertStrMatches(self:luaexec({ "--version" }).stdout, "luaexec %d+%.%d+%.%d+\n")
end

function suite:test_init_prints_a_policy_that_works_as_a_file()
  local printed = self:luaexec({ "init" }).stdout
  lu.assertStrContains(printed, 'extends = "readonly"')
  lu.assertNotStrContains(printed, "luaexec.policies") -- its parts are in it
  self:succeeds(self:write(self.outside .. "/mine.lua", printed), "touch made")
end

function suite:test_check_shows_the_plan_without_secrets_and_runs_nothing()
  local words =
    { "check", "--json", "--env", "A_TOKEN=short", "workspace", "touch made # 0123456789" }
  local outcome = self:luaexec(words, { env = { DEMO_TOKEN = "0123456789" } })
  local check = lx.json.decode(outcome.stdout)
  lu.assertEquals(
    { outcome.exit_code, check.decision, check.plan.sandbox.write },
    { 0, "allow", { "." } }
  )
  lu.assertEquals(
    { check.plan.argv[3], check.plan.env.A_TOKEN },
    { "touch made # [REDACTED]", "[REDACTED]" }
  )
  lu.assertStrContains(outcome.stdout, '"sockets":[]')
  lu.assertFalse(self:exists("made") or self:exists("~/.local"))
end

function suite:test_check_names_the_variables_that_are_withheld()
  local policy = self:policy('{ env = { remove = { "DEMO_GONE" } } }')
  local env = { DEMO_TOKEN = "0123456789", DEMO_GONE = "1", DEMO_PLAIN = "1" }
  local shown = self:luaexec({ "check", policy, "true" }, { env = env }).stdout
  lu.assertEquals(shown:match("\n  env withheld +([^\n]*)"), "DEMO_GONE DEMO_TOKEN")
end

function suite:test_an_interactive_shell_works_on_a_terminal()
  local terminal = self:on_terminal([[stty rows 30 cols 100; before=$(stty -g)
    "$0" --env PS1='ready> ' readonly -- bash --norc -i; echo "status $?"
    test "$before" = "$(stty -g)" && echo restored]])
  terminal.expect("ready> ")
  terminal.type("stty size; tty\r")
  terminal.expect("30 100")
  terminal.expect("/dev/pts/")
  local marker = scene.marker()
  terminal.type("sleep " .. marker .. "\r")
  scene.await_sleepers(marker, 1)
  terminal.type("\3")
  scene.await_sleepers(marker, 0)
  terminal.type("exit 5\r")
  lu.assertStrContains(terminal.wait().stdout, "status 5\r\nrestored")
end

function suite:test_overlapping_runs_leave_the_terminal_as_it_was()
  local terminal = self:on_terminal([[before=$(stty -g)
    { "$0" workspace 'until test -e second; do sleep 0.01; done' </dev/tty; touch first.done; } &
    while test "$before" = "$(stty -g)"; do sleep 0.01; done
    "$0" workspace 'sleep 0.2; touch second; until test -e first.done; do sleep 0.01; done'
    test "$before" = "$(stty -g)" && echo restored]])
  lu.assertStrContains(terminal.wait().stdout, "restored")
end

function suite:test_ctrl_c_stops_the_calling_script_unless_the_command_handles_it()
  for _, redirection in ipairs({ "", ">/dev/null" }) do
    for trap, goes_on in pairs({ ["exec"] = false, ["trap 'exit 3' INT;"] = true }) do
      local marker = scene.marker()
      local script = ('"$0" readonly "%s sleep %s" %s; echo "next $?"'):format(
        trap,
        marker,
        redirection
      )
      local terminal = self:on_terminal(script)
      scene.await_sleepers(marker, 1)
      terminal.type("\3")
      lu.assertEquals(terminal.wait().stdout:match("next %d+"), goes_on and "next 3" or nil, script)
    end
  end
end

function suite:test_an_end_of_input_that_was_typed_ahead_reaches_the_command()
  local terminal = self:on_terminal([[until read -t 0; do sleep 0.01; done
    "$0" readonly 'echo "got $(wc -c) bytes"']])
  terminal.type("abc\n\4")
  lu.assertStrContains(terminal.wait().stdout, "got 4 bytes")
end

function suite:test_a_nul_that_was_typed_ahead_at_a_raw_terminal_stays_a_nul()
  local terminal = self:on_terminal([[stty raw; echo go; until read -t 0; do sleep 0.01; done
    "$0" readonly 'head -n 1 | od -An -tx1']])
  terminal.expect("go")
  terminal.type("a\0b\n")
  lu.assertStrContains(terminal.wait().stdout, "61 00 62 0a")
end

function suite:test_a_resize_reaches_the_command()
  local terminal =
    self:on_terminal([[(until test -e up; do sleep 0.01; done; stty -F /dev/tty rows 50) &
    "$0" workspace 'trap "stty size; exit" WINCH; touch up; sleep 99 & wait']])
  lu.assertStrContains(terminal.wait().stdout, "50 80")
end

function suite:test_on_a_terminal_typing_echoes_and_secrets_stay_redacted()
  local terminal =
    self:on_terminal([["$0" --env A_TOKEN=secret-value readonly 'echo go; read; echo $A_TOKEN']])
  terminal.expect("go")
  terminal.type("sec") -- might be the secret's start
  terminal.expect("sec")
  terminal.type("\r")
  lu.assertStrContains(terminal.wait().stdout, "[REDACTED]")
end

function suite:test_a_terminal_does_not_change_the_verdict()
  local policy = self:policy([[{ success = function(result)
    return not result.stderr:find("FATAL") and result.stdout:find("done\n") ~= nil
  end }]])
  local script = '"$0" %s "echo done"; a=$?; "$0" %s "echo FATAL >&2; echo done"; echo "[$a $?]"'
  lu.assertStrContains(self:on_terminal(script:format(policy, policy)).wait().stdout, "[0 1]")
end

function suite:test_output_that_is_held_back_gets_no_terminal()
  local policy = self:policy("{ capture = { stream = false } }")
  local script = ('"$0" %s "test -t 1 || echo pipe"'):format(policy)
  lu.assertEquals(self:on_terminal(script).wait().stdout, "pipe\r\n")
end

function suite:test_a_redirected_stream_stays_apart_on_a_terminal()
  self
    :on_terminal(
      [["$0" readonly 'echo out; echo err >&2' 2>errors; "$0" readonly 'echo out' >output]]
    )
    .wait()
  lu.assertEquals({ self:read("errors"), self:read("output") }, { "err\n", "out\n" })
end

return suite
