-- `ask`: the question on a terminal, and --approve. Runs in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local suite = scene.suite()

local CAREFUL = [[{
  seed = true,
  rules = {
    { deny = "mkdir" },
    { ask = "touch|tee", reason = "It makes files.", when = function(_, request)
      request.state.writes = { "." }
      return true
    end },
  },
  sandbox = {
    write = function(request) return request.approved and request.state.writes or {} end,
  },
}]]

-- Runs a script on a terminal, and types the keys once the question is there. $0 is luaexec.
function suite:converse(script, keys)
  local keyboard = self.root .. "/keyboard"
  self:sh("rm -f " .. keyboard .. "; mkfifo " .. keyboard)
  local inner = ("exec bash -c %s %s %s"):format(
    lx.quote(script),
    scene.program,
    self:policy(CAREFUL)
  )
  self:needs("script")
  local session =
    self:spawn({ "sh", "-c", 'exec script -qefc "$0" /dev/null <>"$1"', inner, keyboard })
  scene.eventually("the question is asked", function()
    return session.stdout:text():find("[y/N] ", 1, true)
  end)
  self:write(keyboard, keys)
  return session.wait()
end

function suite:test_with_nobody_to_ask_nothing_runs()
  local result = self:run(CAREFUL, "touch ran", { stdin = "y\n" })
  lu.assertEquals({ result.status, result.exit_status }, { "ask", 126 })
  lu.assertStrContains(result.message, "`touch ran` needs approval")
  lu.assertFalse(self:exists("ran"))
end

function suite:test_approve_answers_an_ask_but_not_a_deny()
  local approved = { flags = { "--approve" } }
  lu.assertEquals(self:run(CAREFUL, "touch ran; mkdir made", approved).status, "denied")
  lu.assertFalse(self:exists("ran"))
  self:succeeds(CAREFUL, "touch ran", approved)
  lu.assertTrue(self:exists("ran"))
end

function suite:test_check_counts_an_approval()
  local policy = self:policy(CAREFUL)
  lu.assertEquals(self:luaexec({ "check", policy, "touch a" }, { tty = true }).exit_code, 126)
  lu.assertEquals(self:luaexec({ "check", "--approve", policy, "touch a" }).exit_code, 0)
end

function suite:test_yes_runs_it_with_the_settings_of_an_approved_request()
  local outcome = self:converse('exec "$0" "$1" "true; touch ran"', "Y\n")
  lu.assertEquals(outcome.exit_code, 0, outcome.stdout)
  lu.assertStrContains(outcome.stdout, "It makes files.")
  lu.assertStrContains(outcome.stdout, "true; touch ran")
  lu.assertTrue(self:exists("ran"))
end

function suite:test_any_other_answer_is_no()
  for _, keys in ipairs({ "n\n", "\n", "yes please\n", "\4" }) do
    lu.assertEquals(self:converse('exec "$0" "$1" touch ran', keys).exit_code, 126)
    lu.assertFalse(self:exists("ran"))
  end
end

function suite:test_ctrl_c_at_the_question_cancels()
  lu.assertEquals(self:converse('exec "$0" "$1" touch ran', "\3").exit_code, 130)
  lu.assertFalse(self:exists("ran"))
end

function suite:test_the_commands_stdin_is_not_the_answer_and_stays_whole()
  local script = [[printf 'y\ndata\n' | "$0" "$1" tee copy]]
  lu.assertEquals(self:converse(script, "n\n").exit_code, 126)
  lu.assertFalse(self:exists("copy"))
  lu.assertEquals(self:converse(script, "yes\n").exit_code, 0)
  lu.assertEquals(self:read("copy"), "y\ndata\n")
end

function suite:test_the_question_stays_out_of_the_json()
  self:converse('"$0" --json "$1" touch ran >result', "y\n")
  lu.assertEquals(lx.json.decode(self:read("result")).status, "ok")
end

function suite:test_control_characters_are_shown_escaped()
  self:write("line", "touch a\r\27[2K\u{9b}\u{202e}\nls")
  local shown = self:converse('exec "$0" "$1" "$(cat line)"', "n\n").stdout
  lu.assertStrContains(shown, [[touch a\x0d\x1b[2K\xc2\x9b\xe2\x80\xae\nls]])
  for _, raw in ipairs({ "\27", "\u{9b}", "\u{202e}", "a\r" }) do
    lu.assertNotStrContains(shown, raw)
  end
end

function suite:test_nobody_is_asked_about_a_deny_or_a_seed()
  local policy, tty = self:policy(CAREFUL), { tty = true }
  local denied = self:luaexec({ policy, "mkdir made" }, tty)
  local seed = self:luaexec({ "--kind", "seed", policy, "touch ran" }, tty)
  lu.assertEquals({ denied.exit_code, seed.exit_code }, { 126, 0 })
  lu.assertNotStrContains(denied.stdout .. seed.stdout, "[y/N]")
  lu.assertEquals(self:sh("ls"), "")
end

return suite
