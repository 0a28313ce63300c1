-- What a shell would make of a word now, if that depends only on the files and the home folder.
local core = require "luaexec.core"
local glob = require "luaexec.base.glob"
local loop = require "luaexec.base.loop"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

---@param starts string[] each empty, or with a slash at its end
---@param name string a pattern
---@param cwd string
---@return string[]
local function matches_in(starts, name, cwd)
  local found = {}
  for _, start in ipairs(starts) do
    loop.share()
    local folder = paths.resolve(start:find("^/") and start or paths.join(cwd, start))
    for _, entry in ipairs(tables.sorted_keys(core.files.list(folder) or {})) do
      local is_shown = name:find("^%.") or not entry:find("^%.")
      found[#found + 1] = is_shown and core.paths.fnmatch(name, entry) and start .. entry or nil
    end
  end
  return found
end

---@param word string one that is not literal
---@param cwd string?
---@return string[]?
return function(word, cwd)
  local at_home = word == "~" and "" or word:match("^~(/.*)")
  if not cwd or word:find("[$`{(]") or not at_home and not glob.is_pattern(word) then
    return nil
  end
  local words = { at_home and paths.home() or "" }
  for name, slashes in (at_home or word):gmatch("([^/]*)(/*)") do
    local is_pattern = glob.is_pattern(name)
    words = is_pattern and matches_in(words, name, cwd) or words
    for index, start in ipairs(words) do
      words[index] = start .. (is_pattern and "" or name) .. slashes
    end
  end
  return words[1] and words or { word }
end
