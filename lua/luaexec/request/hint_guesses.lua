-- Reads a command's complaints, for the refusals that no supervisor has seen.
local causes = require "luaexec.request.hint_causes"
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local requests = require "luaexec.request.fields"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local MAX_LINES = 40 -- that are looked into
local MAX_LINE = 1000
local TAIL = 16384

local COMPLAINTS = {
  ["read-only file system"] = "read-only",
  ["permission denied"] = "denied",
  ["no such file or directory"] = "missing",
  ["directory nonexistent"] = "missing",
  ["resource busy"] = "busy", -- musl has no "Device or" before it
}

local MAKING = { "create ", "touch ", "not lock ", "not write ", "sh: line %d+: " }

local NETWORK_COMPLAINTS = {
  "network is unreachable",
  "network unreachable",
  "name does not resolve",
  "could not resolve",
  "name resolution",
  "name or service not known",
  "couldn't connect to server",
  "getaddrinfo",
  "enetunreach",
  "socket: permission denied",
  "dial tcp",
}

---The words of a line that may name a file: quoted ones, else what stands before a colon.
---@param line string
---@return string[]
local function named_paths(line)
  local names = {}
  line = line:gsub("\xe2\x80[\x98\x99\x9c\x9d]", "'"):gsub("(%a)'t ", "%1t "):gsub('[`"]', "'")
  for quoted in line:gmatch("'([^']+)'") do
    table.insert(names, 1, quoted)
  end
  local before = not names[1] and line:match("^.*: ([^:]+): [^:]*$")
    or line:match("^([^:]+): [^:]*$")
  if before then
    names[#names + 1] = before:match("^[/.].*") or before:match(" (/.*)") or before:match("%S*$")
  end
  return names
end

---@param box Sandbox
---@param name string as a command has it, whose HOME may be a folder of links
---@param cwd string
---@return string
local function real_path(box, name, cwd)
  local links = box.redirects and box.redirects.HOME
  name = links and paths.within(name, links) and "~" .. name:sub(#links + 1) or name
  return (paths.resolve(paths.absolute(name, cwd)))
end

---@param view View
---@param path string real
---@return boolean whether it is writable, and its folder is not
local function is_a_lone_file(view, path)
  return tables.contains(view.write, path)
    and not paths.holder(paths.parent(path), view.write)
    and core.files.type(path) == "file"
end

---A change that was refused there, or below, needs no guess beside it.
---@param box Sandbox
---@param path string real
---@return boolean
local function is_explained(box, path)
  for _, refusal in ipairs(box.supervisor and box.supervisor.refusals or {}) do
    if refusal.kind == "write" and paths.within(refusal.target, path) then
      return true
    end
  end
  return false
end

---@param box Sandbox
---@param kind "write"|"connect"
---@return boolean
local function has_refused(box, kind)
  for _, refusal in ipairs(box.supervisor and box.supervisor.refusals or {}) do
    if refusal.kind == kind then
      return true
    end
  end
  return false
end

---@param box Sandbox
---@param path string real
---@param complaint string
---@return string? cause what the sandbox has to do with it
---@return boolean? is_guess
local function find_cause(box, path, complaint)
  local view = box.view
  local closing = complaint ~= "read-only" and causes.of_closing(view, path)
  if closing or complaint == "mentioned" then
    return closing or nil
  elseif paths.holder(path, view.hidden) then
    return "hidden"
  elseif complaint ~= "missing" and is_a_lone_file(view, path) then
    return not has_refused(box, "write") and "in_place" or nil, true
  elseif paths.holder(path, view.write) then
    return paths.holder(path, view.frozen) and complaint ~= "missing" and "protected" or nil
  elseif not view:is_listed(path) then
    local is_provided = paths.holder(path, box.from_image or {}) or paths.within(path, box.tmp)
    return not is_provided and "outside" or nil
  elseif complaint == "read-only" then
    return causes.of_read_only(box, path)
  elseif complaint == "denied" and core.files.type(path) == "socket" then
    return "socket"
  elseif complaint == "denied" then
    return box.engine == "landlock" and causes.of_read_only(box, path) or nil, true
  end
  local is_own = box.engine == "namespaces" and view:behind_tmp(path)
  return is_own and paths.existing(path) ~= "/tmp" and "behind_tmp" or nil
end

---@param view View
---@param folder string real
---@return string?
local function pin_hint(view, folder)
  for _, mask in ipairs(paths.holder(folder, view.write) and view.masks or {}) do
    if paths.within(mask.path, folder) then
      return text.printable(folder) .. " " .. causes.of_pin(mask.path, mask.kind == "hide")
    end
  end
end

---@param context Context
---@param box Sandbox
---@param path string real
---@param complaint string
---@return string?
local function explain(context, box, path, complaint)
  local cause, is_guess = find_cause(box, path, complaint)
  local is_a_change = causes.READ_ONLY[cause] or complaint == "busy"
  if box.view.is_supervised and is_a_change or is_explained(box, path) then
    return nil
  end
  return cause and causes.hint(context, path, cause, { is_guess = is_guess })
    or complaint == "busy" and pin_hint(box.view, path)
    or nil
end

---A closed folder can look missing, and then no supervisor sees the try to make a file in it.
---@param view View
---@param path string real
---@param line string
---@return string?
local function closed_folder_of(view, path, line)
  local folder = paths.parent(path)
  local is_making = false
  for _, pattern in ipairs(MAKING) do
    is_making = is_making or line:find(pattern) ~= nil
  end
  local is_closed = is_making and not core.files.type(path) and causes.of_closing(view, folder)
  return is_closed and view:barrier(folder) ~= folder and folder or nil
end

---@param context Context
---@param box Sandbox
---@param plan Plan
---@param line string
---@param complaint string
---@return string?
local function path_hint(context, box, plan, line, complaint)
  for _, name in ipairs(named_paths(line)) do
    local path = name ~= "" and not name:find("%c") and real_path(box, name, plan.cwd)
    path = path and complaint == "missing" and closed_folder_of(box.view, path, line) or path
    local is_users = path and not paths.holder(path, { box.view.state, "/proc", "/dev" })
    local hint = path and is_users and explain(context, box, path, complaint)
    if hint then
      return hint
    end
  end
  local is_unseen = complaint == "read-only" and not box.view.is_supervised
  return is_unseen and "a write was probably refused; see sandbox.write" or nil
end

---@param box Sandbox
---@param lowered string a line in lower case
---@return string?
local function network_hint(box, lowered)
  local offline = not box.view.is_online and not box.proxy
  -- Without a namespace, the filter refuses the socket itself.
  if offline and box.degraded.loopback and lowered:find("permission denied$") then
    lowered = lowered:find("[/']") and lowered or "socket: permission denied"
  end
  local hint = offline and causes.OFFLINE
    or box.proxy and not box.is_routed and not box.proxy.hints[1] and causes.PAST_THE_PROXY
  local is_local = lowered:find("localhost", 1, true) or lowered:find("127.0.0.1", 1, true)
  if is_local and box.is_routed then -- a server of the host's would be in `blocked`
    return nil
  end
  for _, complaint in ipairs(hint and NETWORK_COMPLAINTS or {}) do
    if lowered:find(complaint, 1, true) then
      return hint --[[@as string]]
    end
  end
end

---@param box Sandbox
---@param lowered string
---@return string?
local function transaction_hint(box, lowered)
  if not box.view.settings.transaction then
    return nil
  elseif lowered:find("cross-device link", 1, true) then
    return "in a transaction, a folder that already exists probably cannot be renamed; mv copies it"
  end
  return lowered:find("value too large", 1, true)
      and "in a transaction, a file of another owner or group probably cannot be changed"
    or nil
end

---@param lowered string
---@param failed boolean
---@return string?
local function complaint_in(lowered, failed)
  for words, complaint in pairs(COMPLAINTS) do
    if lowered:find(words, 1, true) then
      return not failed and complaint == "missing" and "mentioned" or complaint
    end
  end
end

---Whether the sandbox has something of its own there, which a command can use.
---@param box Sandbox
---@param path string real
---@return boolean
local function is_replaced(box, path)
  local view, own = box.view, { box.view.state }
  for _, file in ipairs(assert(view.home).settings) do
    own[#own + 1] = file.path
  end
  for _, cache in ipairs(box.caches) do
    own[#own + 1] = cache.is_shown_in_place and cache.from == path and path or nil
  end
  return paths.holder(path, own) ~= nil or paths.within(view.settings.workspace, path)
end

---Many programs pass over a file that seems to be missing, or do not say so in the usual words.
---@param context Context
---@param box Sandbox
---@param plan Plan
---@param output string of a command that has failed
---@param hints string[]
local function add_closed_paths(context, box, plan, output, hints)
  local line = requests.line(context.eval.request):sub(1, TAIL)
  line = line:gsub("([\"'])[^\"'$]*~[^\"'$]*%1", ""):gsub('%${?HOME}?"?', "~") -- a quoted ~ is text
  for _, word in ipairs(paths.words_in(line .. " " .. output)) do
    local path = word:find("^[~/.]%.?/?[^/]") and real_path(box, word, plan.cwd)
    local cause = path and not is_replaced(box, path) and causes.of_closing(box.view, path)
    if path and cause and not is_explained(box, path) then
      local is_named = table.concat(hints, "\n"):find(text.printable(path) .. " is ", 1, true)
      hints[#hints + 1] = not is_named and causes.hint(context, path, cause) or nil
    end
  end
end

---@param context Context
---@param box Sandbox
---@param plan Plan
---@param result Result
---@return string[]
return function(context, box, plan, result)
  local hints, examined = {}, 0
  local guesses_network = not has_refused(box, "connect")
  local output = result.stderr:sub(-TAIL) .. "\n" .. (result.ok and "" or result.stdout:sub(-TAIL))
  for line in output:gmatch("[^\r\n]+") do
    local lowered = #line <= MAX_LINE and line:lower() or ""
    local complaint = examined < MAX_LINES and complaint_in(lowered, not result.ok)
    examined = examined + (complaint and 1 or 0)
    local hint = transaction_hint(box, lowered)
      or complaint and path_hint(context, box, plan, line, complaint)
      or guesses_network and network_hint(box, lowered)
      or nil
    hints[#hints + 1] = hint
  end
  if box.view.home and not box.from_image then
    add_closed_paths(context, box, plan, result.ok and "" or output, hints)
  end
  return hints
end
