-- Which lines two texts have in common, by Myers's search for the shortest edit.
local loop = require "luaexec.base.loop"

-- A search that needs more edits settles for how far it has come, and the next goes on from there.
local MOST_EDITS = 256

---How far each diagonal (x - y) has come in `a`, for each number of edits.
---@alias Trace table<integer, integer>[]

---@param before table<integer, integer> the diagonals with one edit less
---@param k integer
---@return integer diagonal the one that leads furthest into `k`
---@return integer? x where that is
local function way_into(before, k)
  local removing, adding = before[k - 1], before[k + 1]
  if removing and removing >= (adding or 0) then
    return k - 1, removing + 1
  end
  return k + 1, adding
end

---@param a string[]
---@param b string[]
---@param x integer so many lines of `a` are done with
---@param y integer
---@return Trace
---@return integer step of the trace at which it has come furthest
---@return integer diagonal on which it has
local function search(a, b, x, y)
  local first, n, m = x - y, #a, #b
  local trace, furthest, best_step, best = { { [first + 1] = x } }, -1, 0, first
  for edits = 0, MOST_EDITS do
    local before, reach = trace[#trace], {}
    trace[#trace + 1] = reach
    for k = first - edits, first + edits, 2 do
      local _, at = way_into(before, k)
      if at and at <= n and at - k <= m then
        while at < n and a[at + 1] == b[at - k + 1] do
          at = at + 1
        end
        reach[k] = at
        if 2 * at - k > furthest then
          furthest, best_step, best = 2 * at - k, #trace, k
        end
      end
    end
    if furthest == n + m then
      break
    end
    loop.share()
  end
  return trace, best_step, best
end

---@param a string[]
---@param b string[]
---@param match fun(x: integer, y: integer)
local function align(a, b, match)
  local x, y = 0, 0
  while x < #a and y < #b do
    local trace, last, k = search(a, b, x, y)
    x, y = trace[last][k], trace[last][k] - k
    for step = last, 2, -1 do
      local from, start = way_into(trace[step - 1], k)
      for at = start + 1, trace[step][k] do
        match(at, at - k)
      end
      k = from
    end
  end
end

---A line that only one side has can match nothing, and would only lengthen the search.
---@param lines string[]
---@param others string[]
---@return string[] shared
---@return integer[] places where each was
local function shared_with(lines, others)
  local is_there, shared, places = {}, {}, {}
  for _, line in ipairs(others) do
    is_there[line] = true
  end
  loop.share()
  for place, line in ipairs(lines) do
    if is_there[line] then
      shared[#shared + 1], places[#places + 1] = line, place
    end
  end
  return shared, places
end

---@param old string[]
---@param new string[]
---@return integer[] kept for each old line, its place among the new, or 0 if it is gone
return function(old, new)
  local head, tail, fewer = 0, 0, math.min(#old, #new)
  while head < fewer and old[head + 1] == new[head + 1] do
    head = head + 1
  end
  while head + tail < fewer and old[#old - tail] == new[#new - tail] do
    tail = tail + 1
  end
  local kept, old_end, new_end = {}, #old - tail, #new - tail
  for at = 1, #old do
    kept[at] = at <= head and at or at > old_end and at - old_end + new_end or 0
  end
  local before, after =
    table.move(old, head + 1, old_end, 1, {}), table.move(new, head + 1, new_end, 1, {})
  local a, old_places = shared_with(before, after)
  local b, new_places = shared_with(after, before)
  align(a, b, function(x, y)
    kept[head + old_places[x]] = head + new_places[y]
  end)
  return kept
end
