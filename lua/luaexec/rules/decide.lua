-- Verdicts: what layers of rules say about each command, and so about the request.
local effects = require "luaexec.rules.effects"
local index = require "luaexec.rules.index"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"

local explain = lazy "luaexec.rules.explain"
local generous = lazy "luaexec.rules.generous"
local pattern = lazy "luaexec.rules.pattern"
local strict = lazy "luaexec.rules.strict"
local text = lazy "luaexec.base.text"

local decide = {}

---@class rules.Policy
---@field layers { file: string, rules: rules.Rule[] }[] the nearest first
---@field default Decision
---@field opaque Decision
---@field applies fun(rule: rules.Rule, command: rules.Command): boolean, any and why, once its pattern matches

---@class rules.Citation
---@field decision Decision
---@field pattern string
---@field file string
---@field reason? string

---@class rules.Ruling
---@field argv string[]
---@field decision Decision
---@field rule? rules.Citation
---@field opaque? string

---@class rules.Verdict
---@field decision Decision
---@field reason? string
---@field commands rules.Ruling[]

---@class rules.Matching one call of `verdict`
---@field policy rules.Policy
---@field place rules.Place
---@field objections rules.Objection[]
---@field setting? rules.Setting worked out when an allow rule first needs it

---@class rules.Findings the rules that concern one command
---@field rule? rules.Citation the one that decides
---@field possible? rules.Citation the strictest that an expansion could bring into play
---@field obstacle? string why an allow rule with the right words does not count

local RANK = { allow = 1, ask = 2, deny = 3 }

---@param a Decision
---@param b Decision
---@return Decision
local function stricter(a, b)
  return RANK[a] >= RANK[b] and a or b
end

---@param decision Decision
---@param citation? rules.Citation
---@return boolean
local function outranks(decision, citation)
  return not citation or RANK[decision] > RANK[citation.decision]
end

---@param rule rules.Rule
---@param decision Decision
---@param file string
---@param found? any what its `when` gave as the reason, which may name a command's files
---@return rules.Citation
local function cite(rule, decision, file, found)
  local reason = type(found) == "string" and text.printable(found) or rule.reason
  return { decision = decision, pattern = rule[decision], file = file, reason = reason }
end

---@param matching rules.Matching
---@param command rules.Command
---@param decision Decision
---@param source string the pattern
---@return rules.Match
---@return string? obstacle
local function compare(matching, command, decision, source)
  local compiled = pattern.compile(source)
  if decision ~= "allow" then
    local named = pattern.names(compiled, command.argv[1])
    return named and generous.match(compiled, command) or "no"
  end
  matching.setting = matching.setting or strict.setting(command.effects, matching.place)
  local match = strict.match(compiled, command, matching.setting)
  local obstacle = match == "yes" and strict.obstacle(command, matching.setting) or nil
  return obstacle and "no" or match, obstacle
end

---Notes a rule that matches.
---@param matching rules.Matching
---@param command rules.Command
---@param rule rules.Citation
---@param place integer
---@param found rules.Findings
local function add_match(matching, command, rule, place, found)
  found.rule = outranks(rule.decision, found.rule) and rule or found.rule
  if rule.decision ~= "allow" then
    local objection = { argv = command.argv, decision = rule.decision, rule = rule, place = place }
    table.insert(matching.objections, objection)
  end
end

---Adds a layer's rules to the findings. Once a nearer layer has decided, only `deny` counts.
---@param matching rules.Matching
---@param command rules.Command
---@param depth integer the layer's
---@param found rules.Findings
local function consult(matching, command, depth, found)
  local layer, decided = matching.policy.layers[depth], found.rule ~= nil
  for _, position in ipairs(index.candidates(layer.rules, command.argv[1])) do
    local rule = layer.rules[position]
    local decision = rule.deny and "deny" or rule.ask and "ask" or "allow"
    if decision == "deny" or not decided and (decision == "ask" or not found.rule) then
      local match, obstacle = compare(matching, command, decision, rule[decision])
      found.obstacle = found.obstacle or obstacle
      if match == "yes" then
        local holds, reason = matching.policy.applies(rule, command)
        if holds then
          local citation = cite(rule, decision, layer.file, reason)
          add_match(matching, command, citation, depth * 1000000 + position, found)
        end
      elseif match == "maybe" and outranks(decision, found.possible) then
        found.possible = cite(rule, decision, layer.file)
      end
    end
  end
end

---@param command rules.Command
---@param found rules.Findings
---@param default Decision
---@return string? reason
local function opacity(command, found, default)
  local rule, possible = found.rule, found.possible
  -- An allow rule that matches `source FILE` vouches for the file, as it would for a script.
  if command.opaque and not (command.sourced and rule and rule.decision == "allow") then
    return command.opaque
  elseif not (possible and outranks(possible.decision, rule)) then
    return nil
  elseif rule or possible.decision ~= default then
    local reason = 'whether it matches the rule { %s = "%s" } in %s depends on an expansion'
    return reason:format(possible.decision, possible.pattern, possible.file)
  end
end

---@param place rules.Place
---@return string? opaque why the request's own environment hides what runs
local function injection(place)
  local first
  for name in pairs(place.env or {}) do
    local reason = effects.injection(name)
    first = reason and (not first or reason < first) and reason or first
  end
  return first
end

---@param matching rules.Matching
---@param command rules.Command
---@param injected? string
---@return rules.Ruling
local function rule_on(matching, command, injected)
  local policy, found, argv = matching.policy, {}, command.argv
  for depth = 1, command.unread and 0 or #policy.layers do
    consult(matching, command, depth, found)
  end
  local decision = found.rule and found.rule.decision or policy.default
  local opaque = opacity(command, found, policy.default) or injected
  local doubt = opaque and stricter(policy.opaque, policy.default) or "allow"
  if doubt ~= "allow" then
    table.insert(matching.objections, { argv = argv, decision = doubt, opaque = opaque })
  elseif not found.rule and decision ~= "allow" then
    table.insert(
      matching.objections,
      { argv = argv, decision = decision, obstacle = found.obstacle }
    )
  end
  return { argv = argv, decision = stricter(decision, doubt), rule = found.rule, opaque = opaque }
end

---Judges every command. The strictest decision is the verdict; with no command, it is the default.
---@param commands rules.Command[]
---@param policy rules.Policy
---@param place rules.Place
---@return rules.Verdict
function decide.verdict(commands, policy, place)
  local matching = { policy = policy, place = place, objections = {} }
  local injected, rulings = place.env and injection(place), {}
  local decision = commands[1] and "allow" or policy.default
  for i, command in ipairs(commands) do
    loop.share()
    rulings[i] = rule_on(matching, command, injected)
    decision = stricter(decision, rulings[i].decision)
  end
  local reason = decision ~= "allow" and explain.refusal(decision, matching.objections)
  return { decision = decision, reason = reason or nil, commands = rulings }
end

---Whether there are commands, and each is known and matches a pattern as it would an allow rule.
---@param commands rules.Command[]
---@param patterns string[]
---@param place rules.Place
---@return boolean
function decide.only(commands, patterns, place)
  local matching = { place = place }
  for _, command in ipairs(commands) do
    local matched = false
    for _, source in ipairs(patterns) do
      matched = matched or compare(matching, command, "allow", source) == "yes"
    end
    if command.opaque or not matched then
      return false
    end
  end
  return #commands > 0
end

return decide
