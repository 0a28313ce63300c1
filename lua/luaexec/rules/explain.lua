-- Words a refusal so that a model can act on it and a terminal can show it: every reason, the
-- gravest first.
local text = require "luaexec.base.text"

local explain = {}

local OUTCOMES = { ask = "needs approval", deny = "is denied" }
local PLURAL_OUTCOMES = { ask = "need approval", deny = "are denied" }

-- Commands that are named for one reason, and reasons that cite no rule.
local MOST_NAMED = 3

---Why a command is not simply allowed: a rule, its opacity, or else the default.
---@class rules.Objection
---@field argv string[]
---@field decision Decision
---@field rule? rules.Citation
---@field place? integer the rule's, counted from the first of the nearest layer
---@field opaque? string
---@field obstacle? string why an allow rule did not count

---@class rules.Reason
---@field decision Decision
---@field why string
---@field order number
---@field count integer of the commands that it holds for
---@field names string[] of the first of them

---@param objection rules.Objection
---@return string
local function why(objection)
  local rule = objection.rule
  if rule then
    local form = 'under the rule { %s = "%s" } in %s'
    local citation = form:format(rule.decision, rule.pattern, rule.file)
    return citation .. (rule.reason and ": " .. rule.reason or "")
  elseif objection.opaque then
    return "because rules cannot tell what it runs: " .. objection.opaque
  elseif objection.obstacle then
    return "by default: no allow rule counts, since " .. text.excerpt(objection.obstacle)
  end
  return "by default: no rule allows it"
end

---A denial comes before a question. Then come the rules as they are written, opacity, the default.
---@param objection rules.Objection
---@param index integer
---@return number
local function order(objection, index)
  local kind = objection.rule and 0 or objection.opaque and 1 or 2
  return ((objection.decision == "deny" and 0 or 3) + kind) * 1e9 + (objection.place or index)
end

---@param objections rules.Objection[]
---@return rules.Reason[]
local function gather(objections)
  local reasons, by_words, uncited = {}, {}, 0
  for index, objection in ipairs(objections) do
    local words = why(objection)
    local reason = by_words[objection.decision .. words]
    if not reason then
      reason = { decision = objection.decision, why = words, count = 0, names = {} }
      reason.order, by_words[objection.decision .. words] = order(objection, index), reason
      uncited = uncited + (objection.obstacle and 1 or 0)
      reasons[#reasons + 1] = (uncited <= MOST_NAMED or not objection.obstacle) and reason or nil
    end
    reason.count = reason.count + 1
    if reason.count <= MOST_NAMED then
      reason.names[reason.count] = "`" .. text.excerpt(table.concat(objection.argv, " ")) .. "`"
    end
  end
  table.sort(reasons, function(a, b)
    return a.order < b.order
  end)
  return reasons
end

---@param reason rules.Reason
---@return string
local function sentence(reason)
  local names, count = reason.names, reason.count
  local last = count > #names and ("%d more"):format(count - #names) or table.remove(names)
  local subject = names[1] and table.concat(names, ", ") .. " and " .. last or last
  local outcome = (count > 1 and PLURAL_OUTCOMES or OUTCOMES)[reason.decision]
  return ("%s %s %s"):format(subject, outcome, reason.why)
end

---@param decision Decision
---@param objections rules.Objection[]
---@return string
function explain.refusal(decision, objections)
  local all
  for _, reason in ipairs(gather(objections)) do
    all = (all and all .. (all:find("%.$") and " " or ". ") .. "Also, " or "") .. sentence(reason)
  end
  return all or ("a request that runs no command %s by default"):format(OUTCOMES[decision])
end

return explain
