-- An index of what many requests have changed. It may cover hundreds of thousands of changes, of
-- which a question needs a few, so each is unpacked only when it is asked for.
local changes_file = require "luaexec.workspace.history.changes_file"
local loop = require "luaexec.base.loop"

---One request's change to one file, or to a folder that is summed up.
---@class OriginStep
---@field change KeptChange
---@field entry HistoryEntry
---@field page OriginPage
---@field offset integer

---One request's part of the index.
---@class OriginPage
---@field entry HistoryEntry
---@field text string its changes, packed
---@field folder string that has its kept files
---@field offsets table<string, integer> by path
---@field earlier_pages table<integer, OriginPage> by offset: where the step before, at the same path, is
---@field earlier_offsets table<integer, integer>
---@field removed string[] paths
---@field namesakes? table<string, string[]> some of those, by their last names
---@field steps table<integer, OriginStep> by offset

---@class OriginSteps
---@field latest table<string, OriginPage> by relative path
---@field gone_pages table<integer, OriginPage> of the last removal of each likeness
---@field gone_offsets table<integer, integer>
---@field summed table<string, OriginStep> the first step of each folder that is summed up
---@field receivers string[] those into which a removed file may have gone
local Steps = {}
Steps.__index = Steps

local MOST_NAMESAKES = 8

---Of what `mv` keeps of a file even from one file system to another.
---@param size integer
---@param modified integer
---@return integer
local function likeness(size, modified)
  return modified ~ size * 0x9e3779b97f4a7c15
end

---@param page OriginPage?
---@param offset integer?
---@return OriginStep?
local function step_at(page, offset)
  if page and offset and not page.steps[offset] then
    local change = changes_file.unpack(page.text, offset, page.folder)
    page.steps[offset] = { change = change, entry = page.entry, page = page, offset = offset }
  end
  return page and page.steps[offset]
end

---@param page OriginPage?
---@param path string
---@return OriginStep?
local function step_in(page, path)
  return step_at(page, page and page.offsets[path])
end

---@param entry HistoryEntry later than those so far
---@param text string its changes, packed
---@param folder string that has its kept files
function Steps:add(entry, text, folder)
  local page = { entry = entry, text = text, folder = folder, steps = {} }
  page.offsets, page.earlier_pages, page.earlier_offsets, page.removed = {}, {}, {}, {}
  local summed, has_removed = {}, false
  changes_file.skim(text, function(offset, path, is_summed, old, new, size, modified)
    local was_file = old and old ~= "directory"
    if is_summed then
      self.summed[path] = old and self.summed[path] or step_at(page, offset)
      summed[#summed + 1] = new and path or nil
    elseif was_file or new and new ~= "directory" then
      local last = self.latest[path]
      if last then
        page.earlier_pages[offset], page.earlier_offsets[offset] = last, last.offsets[path]
      end
      page.offsets[path], self.latest[path] = offset, page
      page.removed[#page.removed + 1] = not new and path or nil
    end
    if was_file and size > 0 and not new then
      local key = likeness(size, modified)
      self.gone_pages[key], self.gone_offsets[key], has_removed = page, offset, true
    end
  end)
  table.move(summed, 1, has_removed and #summed or 0, #self.receivers + 1, self.receivers)
end

---@param path string relative
---@return OriginStep?
function Steps:last_at(path)
  return step_in(self.latest[path], path)
end

---@param step OriginStep
---@return OriginStep? at the same path
function Steps.earlier(step)
  return step_at(step.page.earlier_pages[step.offset], step.page.earlier_offsets[step.offset])
end

---@param file Version|core.Stat
---@return OriginStep? the last removal of a file like it
function Steps:removal_of(file)
  local key = likeness(file.size, file.modified)
  return step_at(self.gone_pages[key], self.gone_offsets[key])
end

---@param paths string[]
---@return table<string, string[]>
local function by_last_name(paths)
  local lists = {}
  for _, path in ipairs(paths) do
    local name = path:match("^.*/(.*)") or path
    local list = lists[name] or {}
    lists[name], list[#list + 1] = list, #list < MOST_NAMESAKES and path or nil
    loop.share()
  end
  return lists
end

---A file that was moved and then saved anew, as by `sed -i`, has only its name left.
---@param step OriginStep
---@return OriginStep[] of the files that this one may have been made of
function Steps.sources(step)
  local change, page, sources = step.change, step.page, {}
  if page.offsets[change.path] ~= step.offset then -- an undo's tie follows, which has them
    return sources
  elseif change.from or change.old then
    return { change.from and step_in(page, change.from) }
  end
  page.namesakes = page.namesakes or by_last_name(page.removed)
  for index, path in ipairs(page.namesakes[change.path:match("[^/]*$")] or {}) do
    sources[index] = step_in(page, path)
  end
  return sources
end

---@return OriginSteps
return function()
  local self = { latest = {}, gone_pages = {}, gone_offsets = {}, summed = {}, receivers = {} }
  return setmetatable(self, Steps)
end
