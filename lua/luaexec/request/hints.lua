-- Reads a command's complaints, and names the policy field behind those that the sandbox caused.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local requests = require "luaexec.request.fields"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local MAX_HINTS = 5
local MAX_LINES = 40 -- that are looked into
local MAX_LINE = 1000
local TAIL = 16384

local COMPLAINTS = {
  ["read-only file system"] = "read-only",
  ["permission denied"] = "denied",
  ["no such file or directory"] = "missing",
  ["device or resource busy"] = "busy",
}

local NETWORK_COMPLAINTS = {
  "network is unreachable",
  "could not resolve",
  "name resolution",
  "name or service not known",
  "couldn't connect to server",
  "getaddrinfo",
  "enetunreach",
  "socket: permission denied",
  "dial tcp",
}

local OFFLINE = "the command probably needs the network, which is off in this sandbox; "
  .. "sandbox.network would allow it"
local PAST_THE_PROXY = "the command probably connected directly, but only the proxy in "
  .. "$https_proxy leads to the hosts in sandbox.network.allow, and localhost is the sandbox's own"

local FLOOD = "the command had more processes and threads than any build should: over 4096, and "
  .. "over 128 for each core; limits.pids would set another bound"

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

local READ_ONLY = {
  protected = "read-only in this sandbox, by sandbox.protect",
  not_yet_there = "read-only in this sandbox: a path in sandbox.write counts only "
    .. "if it exists already",
  host_tmp = 'read-only in this sandbox; use $TMPDIR, or sandbox.tmp = "host" would allow it',
  unlisted = "read-only in this sandbox; sandbox.write would allow it",
}

local OTHER_CAUSES = {
  hidden = "hidden in this sandbox, by sandbox.hide",
  home = 'closed in this sandbox, by sandbox.home = "tools"; sandbox.read would open it',
  login = "closed in this sandbox, as a credential that sandbox.home and sandbox.hide_logins "
    .. "keep from commands; sandbox.read would open it",
  outside = "probably outside this sandbox; sandbox.read or sandbox.write would allow it",
  socket = "a socket of the host's; sandbox.sockets would allow it",
  behind_tmp = "in the host's /tmp, which this sandbox replaces; sandbox.read or "
    .. "sandbox.write would allow it",
  own_file = "the policy's own file or its audit log, which no command may change",
}

---@param box Sandbox
---@param path string real
---@return string cause a key of READ_ONLY
local function cause_of_read_only(box, path)
  local settings = box.view.settings
  if paths.holder(path, box.view.frozen) then
    return "protected"
  end
  for _, listed in ipairs(settings.write) do
    if paths.within(path, (paths.resolve(paths.absolute(listed, settings.workspace)))) then
      return "not_yet_there"
    end
  end
  return box.engine ~= "namespaces" and paths.within(path, "/tmp") and "host_tmp" or "unlisted"
end

---@param view View
---@param path string real
---@return string? cause if the host has something there that is closed
local function cause_of_closing(view, path)
  local barrier = view:is_listed(path) and view:barrier(path)
  for _, mask in ipairs(view.masks) do
    barrier = mask.is_login and paths.within(path, mask.path) and mask.path or barrier
  end
  local is_home = barrier and tables.contains(assert(view.home).folders, barrier)
  return barrier and core.files.type(path) and (is_home and "home" or "login") or nil
end

---@param box Sandbox
---@param path string real
---@param complaint string
---@return string? cause what the sandbox has to do with it
---@return boolean? is_guess
local function find_cause(box, path, complaint)
  local view = box.view
  local closing = complaint ~= "read-only" and cause_of_closing(view, path)
  if closing or complaint == "mentioned" then
    return closing or nil
  elseif paths.holder(path, view.hidden) then
    return "hidden"
  elseif paths.holder(path, view.write) then
    return paths.holder(path, view.frozen) and complaint ~= "missing" and "protected" or nil
  elseif not view:is_listed(path) then
    local is_provided = paths.holder(path, box.from_image or {}) or paths.within(path, box.tmp)
    return not is_provided and "outside" or nil
  elseif complaint == "read-only" then
    return cause_of_read_only(box, path)
  elseif complaint == "denied" and core.files.type(path) == "socket" then
    return "socket"
  elseif complaint == "denied" then
    return box.engine == "landlock" and cause_of_read_only(box, path) or nil, true
  end
  local is_own = box.engine == "namespaces" and view:behind_tmp(path)
  return is_own and paths.existing(path) ~= "/tmp" and "behind_tmp" or nil
end

---@param view View
---@param folder string real
---@return string?
local function explain_pin(view, folder)
  for _, mask in ipairs(paths.holder(folder, view.write) and view.masks or {}) do
    if paths.within(mask.path, folder) then
      local reason = "cannot be moved or removed in this sandbox: it leads to %s, which is %s"
      local how = mask.kind == "hide" and "hidden" or "protected"
      return reason:format(text.printable(mask.path), how)
    end
  end
end

---@param eval Evaluation
---@param box Sandbox
---@param path string real
---@param complaint string
---@return string?
local function explain(eval, box, path, complaint)
  local cause, is_guess = find_cause(box, path, complaint)
  for _, file in ipairs(READ_ONLY[cause] and eval:own_files() or {}) do
    if paths.resolve(paths.absolute(file, eval.request.workspace)) == path then
      cause, is_guess = "own_file", false
    end
  end
  return cause
      and (is_guess and "is probably " or "is ") .. (READ_ONLY[cause] or OTHER_CAUSES[cause])
    or complaint == "busy" and explain_pin(box.view, path)
    or nil
end

---@param eval Evaluation
---@param box Sandbox
---@param plan Plan
---@param line string
---@param complaint string
---@return string?
local function path_hint(eval, box, plan, line, complaint)
  for _, name in ipairs(named_paths(line)) do
    local path = name ~= "" and not name:find("%c") and real_path(box, name, plan.cwd)
    local is_users = path and not paths.holder(path, { box.view.state, "/proc", "/dev" })
    local explanation = path and is_users and explain(eval, box, path, complaint)
    if path and explanation then
      return text.printable(path) .. " " .. explanation
    end
  end
  return complaint == "read-only" and "a write was probably refused; see sandbox.write" or nil
end

---@param box Sandbox
---@param lowered string a line in lower case
---@return string?
local function network_hint(box, lowered)
  local offline = not box.view.settings.network
  -- Without a namespace, the filter refuses the socket itself.
  if offline and box.degraded.loopback and lowered:find("permission denied$") then
    lowered = lowered:find("[/']") and lowered or "socket: permission denied"
  end
  local hint = offline and OFFLINE or box.proxy and not box.proxy.hints[1] and PAST_THE_PROXY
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
    local cause = path and not is_replaced(box, path) and cause_of_closing(box.view, path)
    local hint = path and cause and text.printable(path) .. " is " .. OTHER_CAUSES[cause]
    if hint and #hints < MAX_HINTS and not tables.contains(hints, hint) then
      hints[#hints + 1] = hint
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
  local output = result.stderr:sub(-TAIL) .. "\n" .. (result.ok and "" or result.stdout:sub(-TAIL))
  for line in output:gmatch("[^\r\n]+") do
    local lowered = #line <= MAX_LINE and line:lower() or ""
    local complaint = examined < MAX_LINES and complaint_in(lowered, not result.ok)
    examined = examined + (complaint and 1 or 0)
    local hint = transaction_hint(box, lowered)
      or complaint and path_hint(context.eval, box, plan, line, complaint)
      or network_hint(box, lowered)
    if hint == OFFLINE and context.caller.dry_run then
      hint = nil
      context:emit({ type = "cut_off" })
    end
    if hint and #hints < MAX_HINTS and not tables.contains(hints, hint) then
      hints[#hints + 1] = hint
    end
  end
  if box.view.home and not box.from_image then
    add_closed_paths(context, box, plan, result.ok and "" or output, hints)
  end
  hints[#hints + 1] = result.limit == "flood" and FLOOD or nil
  if result.signal == core.SIGSYS then
    hints[#hints + 1] =
      "the program probably uses a 32-bit ABI, which no sandbox of luaexec's allows"
  end
  return hints
end
