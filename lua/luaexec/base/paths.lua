-- Paths. A real path is absolute and has no link, dot or doubled slash in it.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"

local files, is_tidy = core.files, core.paths.is_tidy
local byte, sub = string.byte, string.sub

local paths = {}

local SLASH = 47
local MAX_LINKS = 40
local LONGEST_TEXT, LONGEST_WORD, MOST_WORDS = 64 << 10, 1024, 500

---@class Link
---@field path string real but for its last name
---@field source string what the link holds

---@param folder string
---@param name string
---@return string
function paths.join(folder, name)
  return folder == "/" and "/" .. name or folder .. "/" .. name
end

---@param path string real
---@return string
function paths.parent(path)
  return path:match("^(.+)/") or "/"
end

-- Both take real paths.
paths.within, paths.holder = core.paths.within, core.paths.holder

---Relative to `base` if it lies there.
---@param path string
---@param base string
---@return string
function paths.relative(path, base)
  return path ~= base and base ~= "/" and paths.within(path, base) and sub(path, #base + 2) or path
end

---As relative(), but with `..` for a path that lies elsewhere, and `.` for the base.
---@param path string real
---@param base string real
---@return string
function paths.way_to(path, base)
  local up = ""
  while not paths.within(path, base) do
    up, base = up .. "../", paths.parent(base)
  end
  local way = up .. sub(path, base == "/" and 2 or #base + 2)
  return way == "" and "." or (way:gsub("/$", ""))
end

---The reverse of way_to().
---@param way string
---@param base string real
---@return string real
function paths.follow_way(way, base)
  while way == ".." or sub(way, 1, 3) == "../" do
    way, base = sub(way, 4), paths.parent(base)
  end
  return (way == "" or way == ".") and base or paths.join(base, way)
end

---@return string
local function home_in_passwd()
  local file <close> = io.open("/etc/passwd")
  local entry = ("\n[^:\n]*:[^:\n]*:%d:[^:\n]*:[^:\n]*:(/[^:\n]*)"):format((core.identity()))
  return file and ("\n" .. file:read("a")):match(entry) or "/nonexistent"
end

---@return string
function paths.home()
  local home = os.getenv("HOME")
  return home and byte(home) == SLASH and home or home_in_passwd()
end

---Makes a path absolute: `~` is the home folder, and the rest is relative to `base`.
---@param path string
---@param base string? the current folder by default
---@return string
function paths.absolute(path, base)
  if byte(path) == SLASH then
    return path
  elseif path == "~" or sub(path, 1, 2) == "~/" then
    return paths.home() .. sub(path, 2)
  end
  base = base or assert(core.current_folder())
  return path == "." and base or paths.join(base, path)
end

---@param pending string[] a stack
---@param path string
local function push_names(pending, path)
  for name in path:reverse():gmatch("[^/]+") do
    pending[#pending + 1] = name:reverse()
  end
end

---@param path string
---@param steps table<string, true>? gets each path that it looks at
---@return string, FileType?, Link[]
local function walk(path, steps)
  local real, links, pending = "/", {}, {}
  push_names(pending, path)
  while #pending > 0 do
    local name = table.remove(pending)
    local step = name == ".." and paths.parent(real)
      or name == "." and real
      or paths.join(real, name)
    local source = files.type(step) == "link" and files.read_link(step)
    if steps then
      steps[step] = true
    end
    if not source then
      real = step
    elseif #links == MAX_LINKS then
      return step, nil, links
    else
      links[#links + 1] = { path = step, source = source }
      real = byte(source) == SLASH and "/" or real
      push_names(pending, source)
    end
  end
  return real, files.type(real), links
end

paths.walk = walk

---Follows every link in an absolute path. What does not exist is kept as it is written.
---@param path string
---@return string real
---@return FileType? type nil if it is missing or out of reach
---@return Link[]? links those that were followed
function paths.resolve(path)
  if is_tidy(path) then
    local type, reason = files.type(path)
    if type ~= "link" and reason ~= core.ELOOP then
      return path, type
    end
  elseif path == "/" then
    return path, "directory"
  end
  return walk(path)
end

---As resolve(), with the whole status of what is there.
---@param path string absolute
---@return string real
---@return core.Stat?
---@return string? problem
function paths.status(path)
  local found = is_tidy(path) and files.stat(path)
  if found and found.type ~= "link" then
    return path, found
  end
  local real = paths.resolve(path)
  local status, problem = files.stat(real)
  if status and status.type == "link" then
    return real, nil, ("cannot examine %s: its links lead in a circle, or too far"):format(path)
  end
  return real, status, problem
end

---The real path of a folder that has to exist.
---@param path string
---@param base string?
---@param role string what the folder is for
---@return string
function paths.folder(path, base, role)
  local real, type = paths.resolve(paths.absolute(path, base))
  if type ~= "directory" then
    local _, reason = files.type(real)
    local problem = type and "is not a folder"
      or reason == core.EACCES and "is in a folder that you may not enter"
      or "does not exist"
    fail("%s %s %s", role, path, problem)
  end
  return real
end

---The path itself if it exists, and otherwise the nearest folder above it that does.
---@param path string real
---@return string
function paths.existing(path)
  while path ~= "/" and not files.type(path) do
    path = paths.parent(path)
  end
  return path
end

---The words in a text that could be paths, each once, as far as there is time to look.
---@param text string
---@return string[]
function paths.words_in(text)
  local words, seen = {}, {}
  for word in sub(text, 1, LONGEST_TEXT):gmatch("[^%s%c'\"`;:,|&<>()=*]+") do
    if #words < MOST_WORDS and #word < LONGEST_WORD and not seen[word] then
      words[#words + 1], seen[word] = word, true
    end
  end
  return words
end

---@param folder string real
---@return string[] the links that lie directly in it
function paths.links_in(folder)
  local links = {}
  for name, type in pairs(files.list(folder) or {}) do
    links[#links + 1] = type == "link" and paths.join(folder, name) or nil
  end
  return links
end

---Dotfile managers fill a folder with links. One to another folder may lead anywhere, and is left.
---@param folder string real
---@return string[] its links that lead to files
function paths.links_to_files(folder)
  local links = {}
  for _, link in ipairs(paths.links_in(folder)) do
    links[#links + 1] = select(2, paths.resolve(link)) == "file" and link or nil
  end
  return links
end

---Whether neither what a path leads to, nor any link on the way, lies in one of the trees.
---@param path string absolute
---@param trees string[] real
---@return boolean
function paths.avoids(path, trees)
  local real, _, links = paths.resolve(path)
  for _, link in ipairs(links or {}) do
    if paths.holder(link.path, trees) then
      return false
    end
  end
  return not paths.holder(real, trees)
end

return paths
