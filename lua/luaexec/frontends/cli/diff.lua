-- What `--dry-run` prints: the changes, and a unified diff.
local capture = require "luaexec.process.capture"
local console = require "luaexec.console"
local core = require "luaexec.core"
local output = require "luaexec.frontends.cli.output"
local process = require "luaexec.process"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local STDOUT = 1

-- What git keeps for itself. Its refs, its hooks and a commit's message are worth showing.
local BOOKKEEPING = {
  "objects/",
  "logs/",
  "rr%-cache/",
  "index/$",
  "[%u_]+_HEAD/$",
  "AUTO_MERGE/$",
  "hooks/[^/]*%.sample/$",
}

local BINARY = "Binary files %s and %s differ (%d bytes, was %d)\n"

---@param name string
---@return string? folder the git folder, if `name` is part of its bookkeeping
local function bookkeeper(name)
  local folder, rest = ("/" .. name .. "/"):match("^/?(.-%f[^/]%.git)(/.*)")
  for _, pattern in ipairs(folder and BOOKKEEPING or {}) do
    if rest:find("^/" .. pattern) or rest:find("^/modules/.*/" .. pattern) then
      return folder
    end
  end
end

---Whether a file has bytes that no text has, or is far from UTF-8.
---@param path string
---@return boolean
local function is_binary(path)
  local file <close> = assert(core.files.open(path, "read"))
  local chunk = core.read(file) or ""
  local whole = chunk:sub(1, #chunk - core.unfinished_character(chunk))
  local is_foreign = not utf8.len(whole) and select(2, whole:gsub("[\x80-\xff]", "")) > #whole // 3
  while chunk ~= "" and not is_foreign and not chunk:find("[\0-\6\14-\26\28-\31]") do
    chunk = core.read(file) or ""
  end
  return chunk ~= ""
end

---As git writes a name that patch(1) could misread.
---@param prefix string
---@param name string
---@return string
local function label(prefix, name)
  local escaped = name:gsub('[%c"\\\x80-\xff]', function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  local plain = text.printable(name) == name and not name:find('[ "\\]')
  return plain and prefix .. name or '"' .. prefix .. escaped .. '"'
end

---A file's contents are the command's work, and must not drive the terminal.
---@param lines string
---@return boolean
local function show(lines)
  if console.window_size(STDOUT) then
    lines = lines:gsub("[\0-\8\11-\31\127]", text.printable)
  end
  return output.write("stdout", lines)
end

---@param entry Entry
---@param name string
---@param secrets core.Secrets?
local function show_diff(entry, name, secrets)
  local had, has = entry.old and entry.old.type == "file", entry.new and entry.new.type == "file"
  if not had and not has then
    return
  end
  local before, after = had and label("a/", name), has and label("b/", name)
  before, after = before or "/dev/null", after or "/dev/null"
  if had and is_binary(entry.path) or has and is_binary(entry.held) then
    local size, old_size = has and entry.new.size or 0, had and entry.old.size or 0
    show(capture.redact(BINARY:format(before, after, size, old_size), secrets))
    return
  end
  local old <close> = had and assert(core.files.open(entry.path, "read")) or nil
  local shown = capture.new({ limit = 0, keep = "head", secrets = secrets, sink = show })
  local argv = { "diff", "-u", "--label", before, "--label", after }
  argv[7], argv[8] = "-", has and entry.held or "/dev/null"
  local spec =
    { argv = argv, cwd = "/", env = {}, stdin = old, stdout = shown, limits = {}, grace = 0 }
  local running, failure = process.spawn(spec)
  assert(running, failure and failure.message):wait()
end

---@param entry Entry
---@param name string
---@return string
local function describe(entry, name)
  local status = assert(entry.new or entry.old)
  local source = status.type == "link"
    and core.files.read_link(entry.new and entry.held or entry.path)
  local detail = source and " -> " .. source or status.type == "directory" and "/" or ""
  if entry.old and entry.new and entry.old.mode ~= entry.new.mode then
    detail = ("%s (mode %o, was %o)"):format(detail, entry.new.mode, entry.old.mode)
  end
  return name .. detail
end

---@param review Review
---@param secrets core.Secrets?
return function(review, secrets)
  local function list(change, what)
    show(("%-8s %s\n"):format(change, capture.redact(text.printable(what), secrets)))
  end
  local count, shown, folded = #review.changed, {}, {}
  output.say(("dry run: %d change%s discarded"):format(count, count == 1 and "" or "s"))
  for _, entry in ipairs(review.changed) do
    local folder = bookkeeper(review:name(entry))
    if folder then
      folded[folder] = (folded[folder] or 0) + 1
    else
      shown[#shown + 1] = entry
      list(entry.change, describe(entry, review:name(entry)))
    end
  end
  for _, folder in ipairs(tables.sorted_keys(folded)) do
    list("modified", ("%s/ (%d of git's own records)"):format(folder, folded[folder]))
  end
  for _, entry in ipairs(shown) do
    show_diff(entry, review:name(entry), secrets)
  end
end
