-- Judges what a rebase, a cherry-pick or `git am` leaves for `--continue`.
local git_syntax = require "luaexec.workspace.git_syntax"
local tables = require "luaexec.base.tables"

local sequencer = {}

-- Ends the shell wherever a guard has not set that variable.
local ONLY_INSIDE = ': "${LUAEXEC_SANDBOX:?this step runs only in the sandbox that added it}"; '

-- git runs any other strategy as a program.
local STRATEGIES = tables.set("octopus ort ours recursive resolve subtree")
local OWN_STRATEGY = "names a merge strategy that is not one of git's own"

local APPLY_OPTIONS = tables.set([[
  -C -p -q --directory --exclude --ignore-space-change --ignore-whitespace --include --reject
  --whitespace
]])

---@param line string
---@return string? command
local function command_in(line)
  return line:match("^%s*exec%s*(.*)") or line:match("^%s*x%s+(.*)")
end

---New `exec` lines are made to fail outside a sandbox. Those that were there are the user's.
---@type GitReview
function sequencer.todo(_, old, new)
  local known = {}
  for line in (old or ""):gmatch("[^\n]+") do
    known[command_in(line) or ""] = true
  end
  return (
    new:gsub("[^\n]+", function(line)
      local command = command_in(line)
      if command and not known[command] and command:sub(1, #ONLY_INSIDE) ~= ONLY_INSIDE then
        local word = line:match("^%s*x") or "exec" -- core.commentChar can make `x` a comment
        return word .. " " .. ONLY_INSIDE .. command
      end
    end)
  )
end

---@type GitReview
function sequencer.strategy(_, old, new)
  local name = new:gsub("\n$", "")
  if new == old or name == "" or STRATEGIES[name] then
    return new
  end
  return nil, OWN_STRATEGY
end

---@type GitReview
function sequencer.options(_, _, new)
  local settings, is_sound = git_syntax.parse(new)
  for _, setting in ipairs(settings) do
    is_sound = is_sound and (setting.key ~= "options.strategy" or STRATEGIES[setting.value])
  end
  return is_sound and new or nil, not is_sound and OWN_STRATEGY or nil
end

---One option of `git apply` writes to any path.
---@type GitReview
function sequencer.apply_options(_, _, new)
  local rest = new:gsub(" ?'([^']*)'", function(word)
    return APPLY_OPTIONS[word:match("^(%-%a)%d*$") or word:match("^[^=]*")] and "" or nil
  end)
  if rest:find("^\n?$") then
    return new
  end
  return nil, "has an option that `git am` does not pass on"
end

return sequencer
