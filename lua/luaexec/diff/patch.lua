-- One change in git's form, which `git apply` and patch(1) take. What they could not apply is said
-- in words, which they pass over.
local core = require "luaexec.core"
local git_files = require "luaexec.workspace.git.files"
local show_hunks = require "luaexec.diff.hunks"
local text = require "luaexec.base.text"

local LARGEST = 32 << 20
local EXECUTABLE = tonumber("100", 8)

-- git's name for an empty file. Without it, patch(1) does not remove one.
local EMPTY = "e69de29"

---A file or a link, before or after.
---@class Side
---@field path string
---@field version Version
---@field contents? string unless it is too large, or is not to be had

---Whether it has bytes that no text has, or is far from UTF-8.
---@param contents string
---@return boolean
local function is_binary(contents)
  local start = contents:sub(1, 1 << 16)
  start = start:sub(1, #start - core.unfinished_character(start))
  local is_foreign = not utf8.len(start) and select(2, start:gsub("[\x80-\xff]", "")) > #start // 3
  return is_foreign or contents:match("^[^\0-\6\14-\26\28-\31]*()") <= #contents
end

---As git writes a name that could be misread.
---@param name string
---@return string
local function quoted(name)
  if not name:find('[ "\\]') and (not name:find("[^!-~]") or text.printable(name) == name) then
    return name
  end
  local escaped = name:gsub('["\\]', "\\%0"):gsub("[%c\x80-\xff]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  return '"' .. escaped .. '"'
end

---@param prefix string
---@param side Side?
---@return string
local function label(prefix, side)
  return side and quoted(prefix .. side.path) or "/dev/null"
end

---@param side Side
---@return string
local function git_mode(side)
  local version = side.version
  return version.type == "link" and "120000"
    or version.mode & EXECUTABLE ~= 0 and "100755"
    or "100644"
end

---@param old Side?
---@param new Side?
---@return string[]
local function extended_header(old, new)
  if not (old and new) then
    local only = assert(old or new)
    local index = (old and "index %s..0000000" or "index 0000000..%s"):format(EMPTY)
    local line = (old and "deleted" or "new") .. " file mode " .. git_mode(only)
    return { line, only.contents == "" and index or nil }
  end
  local lines = {}
  if git_mode(old) ~= git_mode(new) then
    lines = { "old mode " .. git_mode(old), "new mode " .. git_mode(new) }
  end
  if old.path ~= new.path then
    lines[#lines + 1] = "rename from " .. quoted(old.path)
    lines[#lines + 1] = "rename to " .. quoted(new.path)
  end
  return lines
end

---@param old Side?
---@param new Side?
---@return string? why their lines cannot be compared
local function obstacle(old, new)
  local kind
  for _, side in pairs({ old, new }) do
    if side.version.size > LARGEST then
      kind = kind or "Large"
    elseif not side.contents then
      local form = "Not kept: what %s held %s"
      return form:format(quoted(side.path), side == old and "before" or "afterwards")
    elseif is_binary(side.contents) then
      kind = "Binary"
    end
  end
  local size, old_size = new and new.version.size or 0, old and old.version.size or 0
  local form = "%s files %s and %s differ (%d bytes, was %d)"
  return kind and form:format(kind, label("a/", old), label("b/", new), size, old_size)
end

---Whether a file that has only been moved, or given another mode, is still the same.
---@param old Side?
---@param new Side?
---@return boolean
local function is_same(old, new)
  if not (old and new) then
    return false
  elseif old.contents and new.contents then
    return old.contents == new.contents
  end
  local was, is = old.version, new.version
  return was.inode == is.inode and was.size == is.size and was.modified == is.modified
end

---Whole texts are redacted, since a secret may span lines.
---@param old Side?
---@param new Side?
---@param set ChangeSet
---@return string before
---@return string after the same, if there are no lines to show
---@return string? note why there are none, though the files differ
local function texts(old, new, set)
  if is_same(old, new) then
    return "", ""
  end
  local note, redact = obstacle(old, new), set.redact or tostring
  if note then
    return "", "", note
  end
  local before, after = redact(old and old.contents or ""), redact(new and new.contents or "")
  return before,
    after,
    new and old and before == after and "Only secrets differ in " .. quoted(new.path) or nil
end

---@param old Side?
---@param new Side?
---@param set ChangeSet
---@param show ShowLine
local function show_pair(old, new, set, show)
  local before, after, note = texts(old, new, set)
  local header = note and not (old and new) and {} or extended_header(old, new)
  if header[1] or before ~= after then
    show("header", ("diff --git %s %s"):format(label("a/", old or new), label("b/", new or old)))
  end
  for _, line in ipairs(header) do
    show("header", line)
  end
  if before ~= after then
    show("header", "--- " .. label("a/", old))
    show("header", "+++ " .. label("b/", new))
    show_hunks(before, after, show)
  elseif note then
    show("note", note)
  end
end

---`git apply` refuses all of a patch that reaches into .git, so these lines are only quoted.
---@param old Side?
---@param new Side?
---@param set ChangeSet
---@param show ShowLine
local function show_quoted(old, new, set, show)
  local before, after = texts(old, new, set)
  if before ~= after then
    show("header", "In " .. label("", new or old) .. ":")
    show_hunks(before, after, function(style, line)
      return (style == "old" or style == "new") and show(style, "| " .. line)
    end)
  end
end

---@param path string
---@param version Version?
---@param set ChangeSet
---@return Side?
local function side_of(path, version, set)
  if version and (version.type == "file" or version.type == "link") then
    local contents = version.size == 0 and ""
      or version.size <= LARGEST and set.read(version, version.size)
    path = set.redact and set.redact(path) or path
    return { path = path, version = version, contents = contents or nil }
  end
end

---@param change ShownChange
---@param set ChangeSet
---@param show ShowLine
return function(change, set, show)
  local old = side_of(change.change == "renamed" and change.from or change.path, change.old, set)
  local new = side_of(change.path, change.new, set)
  if not (old or new) then
    return
  elseif git_files.folder(change.path) then
    show_quoted(old, new, set, show)
  elseif old and new and (old.version.type == "link" or new.version.type == "link") then
    show_pair(old, nil, set, show)
    show_pair(nil, new, set, show)
  else
    show_pair(old, new, set, show)
  end
end
