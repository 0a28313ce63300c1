-- The copy of a result that `success` judges. It has the whole output, also where the result
-- itself has only the two ends.
local capture = require "luaexec.process.capture"
local meter = require "luaexec.base.meter"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"

---@class WholeOutput
---@field account Account
---@field gaps Gap[] in the output of the request's runs, the latest first
---@field terminal? { has_stderr: boolean } if the last run had one
---@field kept Result
---@field texts table<"stdout"|"stderr", string> those that have been read
---@field unseen? string which stream a hook has read only a part of, and why
local Whole = {}
Whole.__index = Whole

local STREAMS = { "stdout", "stderr" }
local NOT_KEPT = "only its ends were kept"

---A `run` hook may have put the texts of several runs or streams together.
---@param gaps Gap[] of the request's runs, the latest first
---@param marker string with the newline before it, if there is one
---@param stream string
---@return Gap? gap which is taken from the list
local function take_gap(gaps, marker, stream)
  local best
  for index, gap in ipairs(gaps) do
    local fits = gap.marker == marker or "\n" .. gap.marker == marker
    if fits and (not best or gaps[best].stream ~= stream and gap.stream == stream) then
      best = index
    end
  end
  return best and table.remove(gaps, best)
end

---@param text string
---@param gaps Gap[]
---@param stream string
---@return string text with its gaps filled
---@return string? problem why one is left
local function fill(text, gaps, stream)
  local count, problem = #gaps, nil
  text = text:gsub(capture.MARKER, function(marker)
    local gap = take_gap(gaps, marker, stream)
    if gap and gap.spool and not gap.spool.problem then
      return marker:sub(1, #marker - #gap.marker) .. gap.spool:read(gap.skip, gap.size)
    end
    problem = gap and (gap.spool and gap.spool.problem or NOT_KEPT) or problem
  end)
  return text, problem or #gaps == count and NOT_KEPT or nil
end

---@param stream "stdout"|"stderr"
---@return string
function Whole:read(stream)
  local text = self.kept[stream]
  if text:find(capture.MARKER) and (self.kept.truncated or self.gaps[1]) then
    local whole, problem = fill(text, tables.copy(self.gaps), stream)
    self.unseen = self.unseen or problem and ("%s: %s"):format(stream, problem)
    meter.allow_for(self.account, math.max(#whole - #text, 0))
    text = whole
  end
  return self.terminal and text:gsub("\r\n", "\n") or text
end

---A terminal hides nothing that pipes would have shown.
---@param stream "stdout"|"stderr"
---@return string
function Whole:text(stream)
  local terminal = self.terminal
  local source = terminal and terminal.has_stderr and self.kept[stream] == "" and "stdout" or stream
  self.texts[source] = self.texts[source] or self:read(source)
  return self.texts[source]
end

---What was cut is read only if the hook asks for it.
---@return Result
function Whole:copy()
  local copy = results.copy(self.kept)
  local fetch = meter.free(function(_, key)
    if key == "stdout" or key == "stderr" then
      rawset(copy, key, self:text(key))
      return copy[key]
    end
  end)
  local function fetch_all()
    for _, stream in ipairs(STREAMS) do
      local _ = copy[stream]
    end
    return next, copy, nil
  end
  copy.stdout, copy.stderr = nil, nil
  setmetatable(copy, { __index = fetch, __pairs = fetch_all })
  if not self.kept.truncated and not self.gaps[1] then
    fetch_all()
  end
  return copy
end

---@param context Context
---@param result Result
---@return WholeOutput
return function(context, result)
  local self = { account = context.eval.account, kept = result, texts = {}, gaps = {} }
  for _, run in ipairs(context:events_of("collected")) do
    self.gaps, self.terminal = tables.append(tables.copy(run.gaps), self.gaps), run.terminal
  end
  return setmetatable(self, Whole)
end
