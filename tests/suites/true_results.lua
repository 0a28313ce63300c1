-- A result says what happened, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local NO_FATAL = [[{ %s success = function(result)
  return result.exit_code == 0 and not result.stderr:lower():find("fatal")
end }]]

local function around(word, size)
  return ("{ yes | head -c %s; printf %s; yes | head -c %s; } >&2"):format(size, word, size)
end

function suite:test_success_sees_the_middle_of_a_long_output()
  local policy = NO_FATAL:format("")
  local result = self:fails("does not accept", policy, around("FATAL", "15M"))
  lu.assertStrContains(result.message, "success does not accept")
  lu.assertTrue(result.truncated and #result.stderr < 300000)
  self:succeeds(policy, around("fine", "15M"))
end

function suite:test_success_sees_exactly_the_redacted_output_wherever_it_was_cut()
  local policy = [[{ capture = { limit = 10, keep = %q }, success = function(result)
    return false, require("luaexec").json.encode(result)
  end }]]
  for _, keep in ipairs({ "both", "head", "tail" }) do
    local options = { flags = { "--env", "API_TOKEN=0123456789" } }
    local result =
      self:fails(0, policy:format(keep), 'echo "éééééé $API_TOKEN éééééé"', options)
    lu.assertEquals(lx.json.decode(result.message).stdout, "éééééé [REDACTED] éééééé\n")
  end
end

function suite:test_success_sees_the_whole_of_each_run_that_a_hook_has_joined()
  local policy = NO_FATAL:format([[run = function(plan, _, run)
    local first, second = run(plan), run({ argv = { "true" } })
    second.stderr = "first: " .. first.stderr
    return second
  end,]])
  self:fails("does not accept", policy, around("FATAL", "1M"))
  self:succeeds(policy, around("fine", "1M"))
end

function suite:test_success_tells_two_streams_of_one_size_apart()
  local policy = '{ success = function(r) return not r.stdout:find("FATAL") %s end }'
  local both = "(%s) 2>&1; %s"
  for _, more in ipairs({ "", "and r.stderr" }) do
    self:fails(
      "does not accept",
      policy:format(more),
      both:format(around("FATAL", "1M"), around("fine.", "1M"))
    )
    self:succeeds(policy:format(more), both:format(around("fine.", "1M"), around("FATAL", "1M")))
  end
end

function suite:test_success_sees_the_whole_of_a_terminal()
  local server = serve(self, NO_FATAL:format(""))
  lu.assertEquals(server:run(around("FATAL", "300K"), { tty = true }).status, "failed")
  lu.assertEquals(server:run(around("fine", "300K"), { tty = true }).status, "ok")
end

function suite:test_a_result_is_never_ok_for_text_that_success_did_not_see()
  local result = self:fails("could not be shown", NO_FATAL:format(""), around("fine", "17M"))
  lu.assertStrContains(result.message, "all of stderr: it is longer than 32 MiB")
  self:succeeds(NO_FATAL:format('capture = { limit = "40M" },'), around("fine", "17M"))
  local roundabout = '{ success = function(r) return not r["std" .. "err"]:find("FATAL") end }'
  lu.assertStrContains(
    self:fails("could not be shown", roundabout, around("FATAL", "1M")).message,
    "only its ends"
  )
  self:succeeds("agent", around("fine", "17M"))
end

function suite:test_a_policy_that_reads_no_output_stores_none()
  local look = "yes | head -c 3M; ls -l /proc/$(ps -o ppid= $PPID | tr -d ' ')/fd >&2"
  for field, stores in pairs({ stdout = true, stdout_bytes = false }) do
    local policy = ("{ sandbox = false, success = function(r) return r.%s end }"):format(field)
    local _, result = self:succeeds(policy, look)
    lu.assertEquals(result.stderr:find(" /tmp/[^\n]* %(deleted%)") ~= nil, stores)
  end
end

function suite:test_output_that_cannot_be_stored_is_not_taken_for_good()
  local script = 'ulimit -f 1000; "$0" --json "$1" "$2" | cat'
  local argv =
    { "bash", "-c", script, scene.program, self:policy(NO_FATAL:format("")), around("fine", "1M") }
  lu.assertStrContains(self:spawn(argv).wait().stdout, "it could not be stored: ")
end

function suite:test_an_answer_keeps_its_exit_code_unless_a_hook_of_the_users_decides()
  local own = '{ extends = "agent", success = function() return true end }'
  self:write("f", "")
  for policy, status in pairs({ agent = 1, [own] = 0 }) do
    local _, result = self:succeeds(policy, "grep -q absent f")
    lu.assertEquals(result.exit_status, status)
  end
end

function suite:test_a_stage_that_fails_before_a_pipe_is_named()
  self:write("Makefile", "test:\n\t@exit 1\n")
  for line, hint in pairs({
    ["make test | tail"] = "`make test` exited with 2, but its pipeline has the exit code of `tail`",
    ["echo a | (exit 3) |& cat # why\necho more"] = "`(exit 3)` exited with 3",
    ["for _ in 1 2; do false | cat; done"] = "`false` exited with 1",
    ["sh -c 'echo BrokenPipeError; exit 2' | tail"] = "exited with 2",
    ["timeout 9 make bootstrap tests/diff | tail"] = "exited with 2",
    ["grep x missing | wc -l && true"] = "`grep x missing` exited with 2",
  }) do
    local _, result = self:succeeds("agent", line)
    lu.assertEquals({ #result.hints, result.exit_status }, { 1, 0 }, line)
    lu.assertStrContains(result.hints[1], hint)
  end
  for _, line in ipairs({
    "yes | head -1",
    "grep absent Makefile | wc -l",
    "echo Makefile | xargs grep absent | sort",
    "yes | xargs echo | head -1",
    "for f in Makefile; do grep -l absent $f; done | sort",
    "diff Makefile /dev/null | head",
    "python3 -c 'while True: print(1)' | head -1",
  }) do
    lu.assertEquals(select(2, self:succeeds("agent", line)).hints, {}, line)
  end
  lu.assertEquals(self:sh("find ~ -name '.pipes-*'"), "")
end

function suite:test_watching_a_pipeline_changes_nothing_that_it_does()
  local server =
    serve(self, '{ extends = "workspace", pipe_hints = function(r) return r.meta.on end }')
  for _, line in ipairs({
    "false | true; echo $?; true | false; echo $?; ! true | false; echo $?; true | exit 4",
    "set -e; true | false && echo no; ! false | true; echo on; true | false; echo no",
    "set -eu; if false | false; then :; else echo $?; fi; false; echo no",
    "false | cat; echo ${_}",
    "(exit 5); echo $? | cat",
    "cat <<E | tr a b # note\na $(echo a | cat)\nE\nmissing-program | cat\necho $LINENO",
    "echo a |\n  # note\n  cat \\\n  | (cat)>&2 || echo no",
    "case a in a | b) echo x | cat;; esac; { echo y | { cat; } }; (echo z|cat)|cat",
    "x=1; echo 2 | read x; echo $x; [[ a =~ a|b ]] | cat; echo $((1|2))|cat",
    "sleep 9 | sleep 9 & jobs; kill %1",
    "false | true; echo ${PIPESTATUS[@]}",
    "f() { echo a | cat; }; export -f f; bash -c f",
    "echo a | cat; echo a | tr a \\",
    "echo a | cat; if",
  }) do
    local plain, watched = server:run(line), server:run(line, { meta = { on = true } })
    for _, field in ipairs({ "stdout", "stderr", "exit_code" }) do
      lu.assertEquals(watched[field], plain[field], line)
    end
  end
end

function suite:test_a_question_has_every_reason_with_the_gravest_first()
  self:sh("git init -q; echo a >a; git add a")
  for _, line in ipairs({
    "git fetch && git reset --hard origin/main",
    "git push --force-with-lease",
    "git push -uf origin main",
    "git push origin +main",
    "git push origin :old",
  }) do
    local reason = self:check("agent", line).reason
    lu.assertStrMatches(reason, ".*destroys .*Also.*the network%. An approval opens .*")
  end
  lu.assertNotStrContains(self:check("agent", "git push -u --follow-tags o a:b").reason, "destroys")
end

function suite:test_a_port_before_a_query_is_no_password()
  for url, is_kept in pairs({
    ["http://host:3000?x=a@b"] = true,
    ["http://[::1]:3000#x=a@b"] = true,
    ["http://host?x=a:b@c"] = true,
    ["postgres://me:3000?pass@host"] = false,
  }) do
    local seen = self:succeeds("readonly", "echo $PLACE", { env = { PLACE = url } })
    lu.assertEquals(seen, is_kept and url .. "\n" or "\n")
  end
end

function suite:test_a_protected_stdin_may_be_open_for_direct_io()
  self:needs_namespaces() -- the other engine passes the file itself
  self:sh("seq 100000 >f")
  local script = [[import os, sys
try: os.dup2(os.open("f", os.O_RDONLY | os.O_DIRECT), 0)
except OSError: sys.exit(77)
os.lseek(0, 2, 0); os.execv(sys.argv[1], sys.argv[1:])]]
  local policy = self:policy('{ sandbox = { write = { "." }, protect = { "f" } } }')
  local outcome = self:spawn({ "python3", "-c", script, scene.program, policy, "cat" }).wait()
  lu.skipIf(outcome.exit_code == 77, "this file system has no O_DIRECT")
  lu.assertTrue(outcome.stdout == self:read("f"):sub(3), outcome.stderr)
end

return suite
