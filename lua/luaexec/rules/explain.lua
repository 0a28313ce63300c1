-- Words a refusal so that a model can act on it and a terminal can show it.
local explain = {}

local LONGEST = 120
local OUTCOMES = { ask = "needs approval", deny = "is denied" }

---Text from the request, cut between characters and with its control characters escaped.
---@param text string
---@return string
local function excerpt(text)
  if #text > LONGEST then
    local head = text:sub(1, LONGEST):gsub("[\xc0-\xff][\x80-\xbf]*$", "")
    -- Not within a run of ASCII, if it can be helped: half a secret would escape redaction.
    text = (head:match("^.*[^!-~]") or head) .. "..."
  end
  return require("luaexec.base.text").printable(text)
end

---@param decision Decision
---@param ruling? rules.Ruling the command that decided, if there is any command
---@param obstacle? string why an allow rule did not count for it
---@return string
function explain.refusal(decision, ruling, obstacle)
  if not ruling then
    return ("a request that runs no command %s by default"):format(OUTCOMES[decision])
  end
  local verdict = ("`%s` %s"):format(excerpt(table.concat(ruling.argv, " ")), OUTCOMES[decision])
  local rule = ruling.rule
  if rule and rule.decision == decision then
    local citation = ('the rule { %s = "%s" } in %s'):format(decision, rule.pattern, rule.file)
    return ("%s under %s%s"):format(verdict, citation, rule.reason and ": " .. rule.reason or "")
  elseif ruling.opaque then
    return ("%s because rules cannot tell what it runs: %s"):format(verdict, ruling.opaque)
  elseif obstacle then
    return ("%s by default: no allow rule counts, since %s"):format(verdict, excerpt(obstacle))
  end
  return verdict .. " by default: no rule allows it"
end

return explain
