-- `luaexec --help` and `luaexec --version`.
local core = require "luaexec.core"
local output = require "luaexec.frontends.cli.output"
local source = require "luaexec.policy.source"

local HELP = [[
Runs a command under a Lua policy: confined, timed, captured and judged.
To confine a coding agent, start with `luaexec setup AGENT` or `luaexec wrap AGENT`.

usage:
  luaexec [OPTIONS] POLICY 'COMMAND LINE'   one word: through the policy's shell (also -c)
  luaexec [OPTIONS] POLICY PROGRAM ARG...   several words: exactly this argv (also after --)
  luaexec check [OPTIONS] POLICY COMMAND... decide, show the plan, and run nothing
  luaexec test [OPTIONS] POLICY [FILE...]   check the policy's examples, and run luaunit files
  luaexec serve [OPTIONS] POLICY            take requests and tool calls as JSON-RPC on stdio
  luaexec mcp [OPTIONS] POLICY              offer the workspace tools as an MCP server on stdio
  luaexec setup AGENT [POLICY]              put claude, codex, gemini or opencode under a
                                            policy; add --check to try it, or --remove
  luaexec wrap [OPTIONS] AGENT [ARG...]     run all of such an agent in a sandbox; a file that
                                            extends its policy may stand for AGENT
  luaexec hook HOST [OPTIONS] POLICY        be the hook of one of those agents
  luaexec approve [ID]                      answer a question that an agent could not ask
  luaexec log [--json] [-n COUNT] [PATH]    the requests in this workspace, newest first
  luaexec diff [--json] [ID]                what one changed; by default the last that did
  luaexec undo [--dry-run] [ID | --since ID]
                                            take one back, or it and all later ones
  luaexec ps [-C DIR] [--json]              what is running in this workspace
  luaexec stop [-C DIR] [ID...]             end those, or all of it
  luaexec grants [-C DIR] [lua | remove GRANT...]
                                            list, print or remove the answers "always"
  luaexec init [NAME]                       print a shipped policy to start from
  luaexec doctor [--json | apparmor]        what this machine can enforce, or an AppArmor profile
  luaexec completion bash|zsh|fish          print the script that completes these words

POLICY is a file (it has a / or ends in .lua), or one of: %s.

options:
  -C DIR              the workspace (default: the current folder)
  --cwd DIR           where the command starts, relative to the workspace
  --env NAME=VALUE    set a variable for the command
  --timeout T|none    such as 30, 250ms or 2m; held to the policy's max_timeout
  --set NAME=VALUE    a string for the policy, in request.meta
  --grant write:PATH  ask to write PATH; or read:PATH, or connect:HOST:PORT. It
                      always needs approval
  --approve           run what the policy would ask about
  --kind KIND         exec (default) or seed
  --required          a seed that may not run is denied, not skipped
  --restart           the host is resuming, so seeds are skipped
  --no-seed-commands  run no seeds, whatever the policy says
  --dry-run           show what would change in the workspace; no write lasts, and
                      there is no network
  --own-exit-code     exit as the command did, even if the policy counts that as ok
  --ask-by hook|none  how hints tell a model to ask for approval
  --json              print one result instead of streaming the output
  --help, --version

log, diff and undo take -C DIR, --json, --color WHEN and --no-pager. They exit with 1 if there is
nothing to show or undo, 2 if later work is in the way, and 3 if something was not kept.

exit status:
  0    ok or skipped              126  denied, needs approval, or not executable
  124  timed out                  127  program not found
  125  luaexec's own error        130  cancelled
  If the command failed: its own status, 128 + its signal, or 1 if it exited with 0.
]]

---@param parsed { help: boolean? }
---@return integer status
local function show(_, parsed)
  local policies = table.concat(source.shipped_names(), ", ")
  output.answer(parsed.help and HELP:format(policies) or ("luaexec %s\n"):format(core.version))
  return 0
end

-- Completion reads the text, so its usage lines and its list of options keep to one notation.
return setmetatable({ TEXT = HELP }, { __call = show })
