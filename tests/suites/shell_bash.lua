-- The parser against real bash: generated lines run with stub programs that log their arguments.
-- LUAEXEC_SEED and LUAEXEC_LINES choose another or a longer run.
local lu = require "luaunit"
local generator = require "support.shell_generator"
local rules = require "luaexec.rules"
local scene = require "support.scene"
local verdicts = require "support.shell_verdicts"

local SEED = tonumber(os.getenv("LUAEXEC_SEED") or 1)
local LINES = tonumber(os.getenv("LUAEXEC_LINES") or scene.scale(60, 150))
local REAL_WRAPPERS = "bash sh env nice timeout xargs nohup find"

-- A file for each process, so that the two sides of a pipe cannot mix their records.
local STUB = '#!/bin/sh\nprintf \'%s\\0\' "${0##*/}" "$@" >"$LOG.$$"\n'

local suite = scene.suite()

function suite:setUp()
  getmetatable(self).setUp(self)
  for _, name in ipairs(generator.STUBS) do
    self:write(self.root .. "/bin/" .. name, STUB)
  end
  local link = 'cd ../bin; chmod +x *; for p in %s; do ln -s "$(command -v $p)" .; done'
  self:sh(link:format(REAL_WRAPPERS))
end

---Runs a line, and returns the argv of each call to a stub. The pipe outlasts any straggler.
function suite:calls_made_by(line)
  self:write(self.root .. "/line", line)
  local run = [[env -i PATH=@/bin LOG=@/outside/call v='a b' c=p1 \
    timeout 20 bash @/line 9>&1 </dev/null >/dev/null 2>&1 | cat
    for f in @/outside/*; do [ -s $f ] && cat $f && printf '\1'; done; rm -f @/outside/*]]
  local calls = {}
  for record in self:sh((run:gsub("@", self.root))):gmatch("([^\1]*)\1") do
    local argv = {}
    for word in record:gmatch("([^\0]*)\0") do
      argv[#argv + 1] = word
    end
    calls[#calls + 1] = argv
  end
  return calls
end

---Whether the words from `i` on can become the arguments from `j` on. An expansion may be any.
local function accounts_for(command, call, i, j)
  if i > #command.argv then
    return j > #call or command.open
  elseif command.literal[i] then
    return command.argv[i] == call[j] and accounts_for(command, call, i + 1, j + 1)
  elseif not command.shapes[i].many then
    return j <= #call and accounts_for(command, call, i + 1, j + 1)
  end
  for after = j, #call + 1 do
    if accounts_for(command, call, i + 1, after) then
      return true
    end
  end
  return false
end

local function any(list, test)
  for _, item in ipairs(list) do
    if test(item) then
      return true
    end
  end
  return false
end

local function is_opaque(command)
  return command.opaque
end

function suite:test_every_call_that_bash_makes_is_listed_unless_the_line_is_opaque()
  local next_line, clear, checked = generator.new(SEED), 0, 0
  for _ = 1, LINES do
    local line = next_line()
    local commands = rules.commands({ line = line }, {})
    if not any(commands, is_opaque) then
      clear = clear + 1
      for _, call in ipairs(self:calls_made_by(line)) do
        checked = checked + 1
        local listed = any(commands, function(command)
          return accounts_for(command, call, 1, 1)
        end)
        lu.assertTrue(listed, ("missed %s in:\n%s\n"):format(lu.prettystr(call), line))
      end
    end
  end
  -- Calling everything opaque, or running nothing, would satisfy the property too.
  lu.assertTrue(clear > LINES / 2, ("only %d of %d lines were not opaque"):format(clear, LINES))
  lu.assertTrue(checked > clear, ("only %d calls were logged"):format(checked))
end

function suite:test_lines_that_hide_a_call_from_a_simple_parser_are_refused()
  local policy = verdicts.policy { { deny = "p1 x" } }
  for _, line in ipairs {
    "p1 >&-x",
    "p1 2\\\n>out x",
    "p1 &\\\n>out x",
    "A\\\n=1 p1 x",
    'p2 "$\\\n(p1 x)"',
    "p2 'a)\\\n\\\n' \"$\\\n(p1 x)\"",
    "p2 \"'$\\\n(p1 x)'\"",
    "bash -c 'p2 \"$\\\n(p1 x)\"'",
    "if :; th\\\nen p1 x; fi",
    "p2 <<E\nE\\\n\np1 x\nE",
    "p2 <<'E'\n\\\nE\np1 x",
    "p2 $(p3 <<E\nE)\np1 x\nE\n",
    "p2 \"${u:-'$(p1 x)'}\"",
    "p2 $(( '$(p1 x)' ))",
    "p2 ${u:-<(p1 x)}; wait $!",
    "p2 `p3 \\`p1 x\\``",
    "p2 $((p1 x) )",
    "p2 $((p1 x $(p3 <<E\n)\nE\n)))",
    "p2 a#b; p1 x",
    "a=(1)#; p1 x",
    "a=([ #$(p1 x)\n]=1)",
    "[[ a =~ (#$(p1 x)) ]]",
    "!(p1 x)",
    "{p1,x}",
    "p1 {,} x",
    "$'p1\\0z' x",
    "u='a[$(p1 x)]'; p2 $((u))",
    "[[ 'a[$(p1 x)]' -eq 1 ]]",
    "printf -v 'a[$(p1 x)]' 1",
    "declare -a 'a=($(p1 x))'",
    "u='$(p1 x)'; p2 ${u@P}",
    "PS4='$(p1 x)'; set -x; :",
    "p2 >&'$(p1 x)out'",
    "set -k; p1 A=1 x",
    "shopt -s expand_aliases; alias p2=p1\np2 x",
    "coproc p1 x; wait",
    "echo x | xargs p1",
    "echo p1 x | xargs env",
    "env -S 'p1 x'",
    "u='-exec p1 x ;'; find . -maxdepth 0 $u",
    'u=-exec; find . -maxdepth 0 "$u" p1 x \\;',
    "find . -name -exec -o -exec p1 x \\;",
    'u=-v; timeout "$u" 9 p1 x',
    "bash -o errexit -c 'p1 x'",
    "bash /dev/stdin <<<'p1 x'",
  } do
    local ran = any(self:calls_made_by(line), function(call)
      return table.concat(call, " ") == "p1 x"
    end)
    lu.assertTrue(ran, "bash does not run p1 x in: " .. line)
    lu.assertNotEquals(verdicts.judge(policy, line).decision, "allow", line)
  end
end

function suite.test_a_quoted_backslash_continues_no_line()
  verdicts.expect(verdicts.policy { { deny = "p1 x" } }, "allow", {
    "sed -i '1a call(x)\\\n\\\nnext' file",
    "x=$(sed '$a cost in $\\\n' file)",
    "cat <<'E'\n#define F(x) \\\n  g(x)\\\n\\\nE",
  })
end

return suite
