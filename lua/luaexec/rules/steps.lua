-- Some programs do a part of their work by starting themselves. Such a step belongs to the command
-- that was judged, and to refuse it would leave that half done.
local basename = require("luaexec.rules.path").basename
local generous = require "luaexec.rules.generous"
local pattern = require "luaexec.rules.pattern"

local steps = {}

local GIT_STEPS = "git reset|clean|checkout|stash"
local GIT_WORKERS = {
  "git stash|rebase|pull|merge|am|cherry-pick|revert|worktree|clone|bisect|bisect--helper",
  "git submodule--helper update|add",
}

---@param source string a pattern
---@param argv string[]
---@return boolean
local function matches(source, argv)
  local compiled, command = pattern.compile(source), { argv = argv, shapes = {} }
  return argv[1] ~= nil
    and pattern.names(compiled, argv[1])
    and generous.match(compiled, command --[[@as rules.Command]]) == "yes"
end

---`git stash` runs `git reset --hard` once the changes are saved. What the user has git run, by an
---alias, `rebase -x` or `submodule foreach`, has another parent.
---@param argv string[]
---@param parent string[]
---@return boolean
function steps.is_gits_own(argv, parent)
  for _, worker in ipairs(GIT_WORKERS) do
    if matches(worker, parent) then
      return matches(GIT_STEPS, argv)
    end
  end
  return false
end

---Whether a program is started by itself, under a question that its parent has got past: `git pull`
---runs `git fetch`. A rule with a `when` may have had nothing to say of the parent.
---@param rule rules.Rule an `ask`
---@param argv string[]
---@param parent string[]
---@return boolean
function steps.repeats_question(rule, argv, parent)
  return not rule.when and matches(rule.ask, parent) and basename(parent[1]) == basename(argv[1])
end

return steps
