-- The `step` policy. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local ONLINE = { "--set", "access=network" }

local function sh(script)
  return { "sh", "-c", script }
end

function suite:test_it_runs_exactly_its_argv()
  lu.assertEquals(self:succeeds("step", { "echo", "$HOME;", "*" }), "$HOME; *\n")
  local result = self:run("step", "touch made")
  lu.assertEquals(result.status, "error")
  lu.assertStrContains(result.data.tail[1], "no shell")
  lu.assertFalse(self:exists("made"))
end

function suite:test_it_has_neither_input_nor_a_terminal()
  lu.assertEquals(self:succeeds("readonly", { "cat" }, { stdin = "typed" }), "typed")
  lu.assertEquals(self:succeeds("step", { "cat" }, { stdin = "typed" }), "")
  lu.assertEquals(self:luaexec({ "readonly", "test", "-t", "1" }, { tty = true }).exit_code, 0)
  lu.assertEquals(self:luaexec({ "step", "test", "-t", "1" }, { tty = true }).exit_code, 1)
end

function suite:test_its_time_is_the_requests_or_ten_minutes()
  lu.assertEquals(self:check("step", { "true" }).plan.timeout, 600)
  lu.assertEquals(
    self:check("step", { "true" }, { flags = { "--timeout", "1h" } }).plan.timeout,
    3600
  )
end

function suite:test_each_stream_keeps_256_kib()
  local stdout, result = self:succeeds("step", sh("yes | head -c 262144; yes | head -c 262150 >&2"))
  lu.assertEquals(#stdout, 262144)
  lu.assertStrContains(result.stderr, "6 bytes omitted")
  lu.assertEquals(#result.data.tail, 20)
end

function suite:test_model_keys_and_github_tokens_never_reach_it()
  local env = { PLAIN = "kept" }
  for name in ("ANTHROPIC_API_KEY OPENAI_API_KEY GH_TOKEN GITHUB_TOKEN"):gmatch("%S+") do
    env[name] = "value-of-" .. name
  end
  for _, flags in ipairs({ {}, ONLINE }) do
    local listing = self:succeeds("step", { "env" }, { env = env, flags = flags })
    for name in pairs(env) do
      lu.assertEquals(listing:find(name .. "=") ~= nil, name == "PLAIN", name)
    end
  end
end

function suite:test_only_a_network_step_keeps_registry_credentials_and_they_are_redacted()
  local env = { NPM_TOKEN = "0123456789", UV_INDEX_URL = "https://me:9876543210@example.com/" }
  local argv = sh('echo "${#NPM_TOKEN} $NPM_TOKEN $UV_INDEX_URL"')
  lu.assertEquals(
    self:succeeds("step", argv, { env = env }),
    "0  https://me:REDACTED@example.com/\n"
  )
  local stdout, result = self:succeeds("step", argv, { env = env, flags = ONLINE })
  lu.assertStrContains(stdout, "10 [REDACTED] ")
  lu.assertNotStrContains(lx.json.encode(result), "9876543210")
end

function suite:test_its_settings_beat_the_callers_and_its_own_env_beats_both()
  local argv = sh('echo "$GOTELEMETRY $npm_config_update_notifier"')
  local env = { GOTELEMETRY = "on" }
  lu.assertEquals(self:succeeds("step", argv, { env = env }), "off false\n")
  local flags = { "--env", "GOTELEMETRY=local" }
  lu.assertEquals(self:succeeds("step", argv, { env = env, flags = flags }), "local false\n")
end

function suite:test_caches_last_and_are_private_to_the_tool()
  local each = 'for d in "$UV_CACHE_DIR" "$UV_PYTHON_INSTALL_DIR" "$npm_config_cache" '
    .. '"$GOMODCACHE" "$GOCACHE"; do %s || exit; done'
  self:succeeds("step", sh(each:format('mkdir "$d" && echo kept >"$d/f"')))
  local reading = each:format('cat "$d/f"')
  lu.assertEquals(self:succeeds("step", { "/bin/sh", "-c", reading }), ("kept\n"):rep(5))
  self:fails("No such file or directory", "step", { "bash", "-c", reading })
  local file = self:succeeds("step", sh('printf %s "$GOCACHE/f"'))
  lu.assertEquals(self:read(file), "kept\n")
  self:fails(scene.UNREADABLE, "step", { "cat", file })
end

function suite:test_a_program_with_an_odd_name_still_gets_a_cache()
  for _, name in ipairs({ "./my tool", "./.x", "./é", "./" .. ("long"):rep(60) }) do
    self:write(name, '#!/bin/sh\nmkdir -p "$GOCACHE"\n')
    self:sh("chmod +x " .. lx.quote(name))
    self:succeeds("step", { name })
  end
end

function suite:test_it_writes_only_to_the_workspace_and_a_private_tmp()
  self:succeeds("step", { "touch", "made" })
  lu.assertTrue(self:exists("made"))
  local scratch = self:succeeds("step", { "mktemp" }):match("[^\n]*")
  lu.assertFalse(self:exists(scratch))
  self:fails(1, "step", { "test", "-e", scratch })
  for _, path in ipairs({ self.outside .. "/made", self.home .. "/made" }) do
    self:fails(scene.UNWRITABLE, "step", { "touch", path })
    self:succeeds("{ sandbox = false }", { "touch", path })
  end
end

function suite:test_git_is_writable_until_a_repository_exists()
  local commit = { "git", "commit", "-qm", "more", "--allow-empty" }
  self:succeeds("step", sh("git init -q && git commit -qm first --allow-empty"))
  self:succeeds("step", { "git", "status" })
  self:fails(scene.PROTECTED, "step", commit)
  self:fails(scene.PROTECTED, "step", { "touch", ".git/hooks/pre-commit" })
  lu.assertFalse(self:exists(".git/hooks/pre-commit"))
  lu.assertEquals(self:sh("git rev-list --count HEAD"), "1\n")
  self:succeeds("workspace", commit)
  lu.assertEquals(self:sh("git rev-list --count HEAD"), "2\n")
end

function suite:test_a_git_folder_elsewhere_in_the_workspace_is_protected_too()
  self:sh("git init -q --separate-git-dir store")
  self:fails(scene.PROTECTED, "step", { "touch", "store/made" })
  self:fails(scene.PROTECTED, "step", { "rm", ".git" })
  lu.assertEquals({ self:exists("store/made"), self:exists(".git") }, { false, true })
  self:succeeds("workspace", { "touch", "store/made" })
end

function suite:test_only_a_network_step_reaches_the_network()
  local port = probe.listen(self, "AF_INET", '("127.0.0.1", 0)')
  local argv = { "bash", "-c", ": <>/dev/tcp/127.0.0.1/" .. port }
  self:fails(scene.OFFLINE, "step", argv)
  self:fails(scene.OFFLINE, "step", argv, { flags = { "--set", "access=workspace" } })
  self:succeeds("step", argv, { flags = ONLINE })
end

function suite:test_the_tail_is_the_last_20_lines_of_stdout_then_stderr()
  local script = [[printf 'late \t\r\n\n' >&2; seq 30; printf '  \n  end']]
  local tail = select(2, self:succeeds("step", sh(script))).data.tail
  lu.assertEquals(
    { #tail, tail[1], tail[18], tail[19], tail[20] },
    { 20, "13", "30", "  end", "late" }
  )
  lu.assertStrContains(self:luaexec({ "--json", "step", "--", "true" }).stdout, '"tail":[]')
end

function suite:test_the_tail_survives_the_worst_output()
  local script = [[head -c 300000 /dev/zero | tr '\0' ' '; yes | head -c 300000 >&2]]
  lu.assertEquals(#select(2, self:succeeds("step", sh(script))).data.tail, 20)
end

function suite:test_a_failure_to_start_adds_its_reason()
  local result = self:run("step", { "no-such-program" })
  lu.assertEquals(result.exit_status, 127)
  lu.assertEquals(result.data.tail, { "the command could not start: no-such-program: not found" })
end

function suite:test_a_timeout_adds_the_command_to_run_by_hand()
  local result = self:run("step", sh("sleep 99; : it"), { flags = { "--timeout", "200ms" } })
  lu.assertEquals(result.status, "timeout")
  lu.assertStrMatches(result.data.tail[1], ".*waiting for input.*: sh %-c 'sleep 99; : it'")
end

return suite
