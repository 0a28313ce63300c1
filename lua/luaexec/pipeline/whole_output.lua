-- The copy of a result that `success` judges. It has the whole output, also where the result
-- itself has only the two ends.
local capture = require "luaexec.process.capture"
local meter = require "luaexec.base.meter"
local results = require "luaexec.pipeline.result"

---@class WholeOutput
---@field case Case
---@field kept Result
---@field texts table<"stdout"|"stderr", string> those that have been read
---@field unseen? string which stream a hook has read only a part of, and why
local Whole = {}
Whole.__index = Whole

local STREAMS = { "stdout", "stderr" }

---A `run` hook may have put the texts of several runs together, or added to one.
---@param text string
---@param gap Gap
---@return integer?
local function find_marker(text, gap)
  local in_place = text:sub(gap.skip + 1, gap.skip + #gap.marker) == gap.marker
  return in_place and gap.skip + 1 or (text:find(gap.marker, 1, true))
end

---@param text string
---@param gaps Gap[] of the request's runs, the latest first
---@return string text with its gaps filled
---@return string? problem why one is left
local function fill(text, gaps)
  local is_filled = false
  for _, gap in ipairs(gaps) do
    local at, spool = find_marker(text, gap), gap.spool
    if at and spool and not spool.problem then
      text = text:sub(1, at - 1) .. spool:read(gap.skip, gap.size) .. text:sub(at + #gap.marker)
      is_filled = true
    elseif at then
      return text, spool and spool.problem or "only its ends were kept"
    end
  end
  return text, not is_filled and "only its ends were kept" or nil
end

---@param stream "stdout"|"stderr"
---@return string
function Whole:read(stream)
  local case, text = self.case, self.kept[stream]
  if text:find(capture.MARKER) and (self.kept.truncated or case.gaps) then
    local whole, problem = fill(text, case.gaps or {})
    self.unseen = self.unseen or problem and ("%s: %s"):format(stream, problem)
    meter.allow_for(case.account, math.max(#whole - #text, 0))
    text = whole
  end
  return case.terminal and text:gsub("\r\n", "\n") or text
end

---A terminal hides nothing that pipes would have shown.
---@param stream "stdout"|"stderr"
---@return string
function Whole:text(stream)
  local terminal = self.case.terminal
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
  if not self.kept.truncated and not self.case.gaps then
    fetch_all()
  end
  return copy
end

---@param case Case
---@param result Result
---@return WholeOutput
return function(case, result)
  return setmetatable({ case = case, kept = result, texts = {} }, Whole)
end
