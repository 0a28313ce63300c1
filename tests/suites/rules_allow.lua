-- The strict reading: `allow` rules and `only`.
local lu = require "luaunit"
local rules = require "luaexec.rules"
local verdicts = require "support.shell_verdicts"

local expect, PLACE = verdicts.expect, verdicts.PLACE
local suite = {}

local function allowing(pattern, other)
  return verdicts.policy({ { allow = pattern }, other and { allow = other } }, { default = "deny" })
end

local MAKE = allowing("make|cd|export|read|env")

function suite.test_harmless_surroundings_do_not_spoil_a_match()
  expect(MAKE, "allow", {
    "CI=1 make 2>&1 >/dev/null",
    "x=1; make $x",
    "make >log <../input 2>/project/errors 3>&-",
    "cd lib && make >log",
    "make <<<text > >(make)",
    "for path in a b; do make; done >log",
    "GIT_AUTHOR_NAME=me env A=1 make",
  })
end

function suite.test_another_program_of_the_same_name_is_not_allowed()
  expect(MAKE, "deny", { "./make", "/usr/bin/make", "make() { make; }; make", "makes" })
  expect(allowing("./make"), "allow", { "./make" })
  expect(allowing("./make"), "deny", { "make" })
end

function suite.test_a_variable_that_steers_programs_spoils_the_match()
  expect(MAKE, "deny", {
    "PATH=. make",
    "LD_PRELOAD=x make",
    "PATH=.; make",
    "env PATH=. make",
    "export PATH=.; make",
    'export "$x"; make',
    "read PATH; make",
    "for PATH in .; do make; done",
    "make ${LD_PRELOAD:=x}",
    "((PATH = 1)); make",
    "npm_config_registry=x make",
  })
end

function suite.test_the_environment_of_a_request_counts_as_assignments()
  local function decide(policy, env)
    local place = { workspace = PLACE.workspace, cwd = PLACE.cwd, env = env }
    return verdicts.judge(policy, "make", place).decision
  end
  lu.assertEquals(decide(MAKE, { CI = "1" }), "allow")
  lu.assertEquals(decide(MAKE, { PATH = "." }), "deny")
  lu.assertEquals(decide(verdicts.policy {}, { BASH_ENV = "x" }), "ask")
end

function suite.test_a_redirection_out_of_the_workspace_spoils_the_match()
  expect(MAKE, "deny", {
    "make >~/.bashrc",
    "make >>../../x",
    "make >/project-2/x",
    "make </etc/passwd",
    "make >&/tmp/x",
    "make >/dev/tcp/example.com/80",
    'make >"$log"',
    "{ make; } >/tmp/x",
    ">/tmp/x; make",
    "cd /tmp; make >x",
    "cd; make >x",
    "cd ..; make >../x",
  })
end

function suite.test_a_wrapper_needs_a_rule_of_its_own()
  expect(allowing("make"), "deny", { "sudo make", "timeout 5 make" })
  expect(allowing("make", "timeout"), "allow", { "timeout 5 make" })
  expect(allowing("make", "timeout"), "deny", { "timeout 5 ls" })
end

function suite.test_only_harmless_options_may_precede_a_subcommand()
  local policy = allowing("git status|log")
  expect(policy, "allow", { "git status -s", "git --no-pager -C lib log" })
  expect(policy, "deny", { "git", "git -c core.pager=x log", "git -C /tmp log", "git $x" })
end

function suite.test_a_star_does_not_leave_its_folder()
  local policy = allowing("python*|./scripts/*", "cat docs/*")
  expect(policy, "allow", { "python3", "./scripts/test", "cat docs/a.md" })
  expect(policy, "deny", { "python/x", "./scripts/../x", "cat docs/../x", "cat docs/$x" })
end

function suite.test_an_allow_rule_vouches_for_a_sourced_file()
  local policy = verdicts.policy { { allow = "source|. */bin/activate|/dev/stdin" } }
  expect(policy, "allow", { "source .venv/bin/activate && pytest", ". venv/bin/activate" })
  expect(policy, "opaque", { "source other.sh", "source /dev/stdin", "source $x/bin/activate" })
end

function suite.test_only_needs_every_command_to_be_known_and_to_match()
  local function only(line)
    return rules.only(rules.commands({ line = line }, {}), { "npm ci|install", "eval" }, PLACE)
  end
  lu.assertTrue(only("npm ci"))
  lu.assertTrue(only("CI=1 npm install left-pad >log && npm --prefix web ci"))
  for _, line in ipairs {
    "",
    "npm ci; curl x",
    "npm ci $(curl x)",
    "npm $x",
    "./npm ci",
    "NODE_OPTIONS=x npm ci",
    "npm ci >/dev/tcp/example.com/80",
    "npm ci; eval $x",
    "npm ci; '",
  } do
    lu.assertFalse(only(line), line)
  end
end

return suite
