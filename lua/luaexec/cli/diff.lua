-- What `--dry-run` prints: the changes, and a unified diff.
local capture = require "luaexec.process.capture"
local console = require "luaexec.console"
local core = require "luaexec.core"
local output = require "luaexec.cli.output"
local process = require "luaexec.process"
local text = require "luaexec.base.text"

local STDOUT = 1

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
  local old <close> = had and assert(core.files.open(entry.path, "read")) or nil
  local shown = capture.new({ limit = 0, keep = "head", secrets = secrets, sink = show })
  local before, after = had and label("a/", name), has and label("b/", name)
  local argv = { "diff", "-u", "--label", before or "/dev/null", "--label", after or "/dev/null" }
  argv[7], argv[8] = "-", has and entry.held or "/dev/null"
  local spec =
    { argv = argv, cwd = "/", env = {}, stdin = old, stdout = shown, limits = {}, grace = 0 }
  local running, failure = process.spawn(spec)
  assert(running, failure and failure.message):wait()
end

---@param review Review
---@param secrets core.Secrets?
return function(review, secrets)
  local count = #review.changed
  output.say(("dry run: %d change%s discarded"):format(count, count == 1 and "" or "s"))
  for _, entry in ipairs(review.changed) do
    local status, name = assert(entry.new or entry.old), review:name(entry)
    local source = status.type == "link"
      and core.files.read_link(entry.new and entry.held or entry.path)
    local detail = source and " -> " .. source or status.type == "directory" and "/" or ""
    if entry.old and entry.new and entry.old.mode ~= entry.new.mode then
      detail = ("%s (mode %o, was %o)"):format(detail, entry.new.mode, entry.old.mode)
    end
    show(
      ("%-8s %s\n"):format(entry.change, capture.redact(text.printable(name .. detail), secrets))
    )
  end
  for _, entry in ipairs(review.changed) do
    show_diff(entry, review:name(entry), secrets)
  end
end
