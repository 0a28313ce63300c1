-- Reads a command's complaints, and names the policy field behind those that the sandbox caused.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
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
---@param path string real
---@return string
local function explain_write(box, path)
  local settings = box.view.settings
  if paths.holder(path, box.view.frozen) then
    return "read-only in this sandbox, by sandbox.protect"
  end
  for _, listed in ipairs(settings.write) do
    if paths.within(path, (paths.resolve(paths.absolute(listed, settings.workspace)))) then
      return "read-only in this sandbox: a path in sandbox.write counts only if it exists already"
    end
  end
  if box.engine ~= "namespaces" and paths.within(path, "/tmp") then
    return 'read-only in this sandbox; use $TMPDIR, or sandbox.tmp = "host" would allow it'
  end
  return "read-only in this sandbox; sandbox.write would allow it"
end

---@param view View
---@param folder string real
---@return string?
local function explain_pin(view, folder)
  for _, cover in ipairs(view.covers) do
    if paths.within(cover.path, folder) then
      local reason = "cannot be moved or removed in this sandbox: it leads to %s, which is %s"
      return reason:format(
        text.printable(cover.path),
        cover.kind == "hide" and "hidden" or "protected"
      )
    end
  end
end

---@param box Sandbox
---@param path string real
---@param complaint string
---@return string? what the sandbox has to do with it
local function explain(box, path, complaint)
  local view = box.view
  if paths.holder(path, { view.state, "/proc", "/dev" }) then
    return nil
  elseif paths.holder(path, view.hidden) then
    return "is hidden in this sandbox, by sandbox.hide"
  elseif paths.holder(path, view.write) then
    if paths.holder(path, view.frozen) then
      return complaint ~= "missing" and "is read-only in this sandbox, by sandbox.protect" or nil
    end
    return complaint == "busy" and explain_pin(view, path) or nil
  elseif not view:granted(path) and paths.holder(path, box.from_image or {}) then
    return nil
  elseif not view:granted(path) and not paths.within(path, box.tmp) then
    return "is probably outside this sandbox; sandbox.read or sandbox.write would allow it"
  elseif not view:granted(path) then
    return nil
  elseif complaint == "read-only" then
    return "is " .. explain_write(box, path)
  elseif complaint == "denied" and core.files.type(path) == "socket" then
    return "is a socket of the host's; sandbox.sockets would allow it"
  elseif complaint == "denied" then
    return box.engine == "landlock" and "is probably " .. explain_write(box, path) or nil
  elseif
    box.engine == "namespaces"
    and view:behind_tmp(path)
    and paths.existing(path) ~= "/tmp"
  then
    return "is in the host's /tmp, which this sandbox replaces; sandbox.read or sandbox.write "
      .. "would allow it"
  end
end

---@param case Case
---@param path string real
---@return string?
local function explain_own(case, path)
  for _, file in ipairs(case:own_files()) do
    if paths.resolve(paths.absolute(file, case.request.workspace)) == path then
      return "is the policy's own file or its audit log, which no command may change"
    end
  end
end

---@param case Case
---@param box Sandbox
---@param plan Plan
---@param line string
---@param complaint string
---@return string?
local function path_hint(case, box, plan, line, complaint)
  for _, name in ipairs(named_paths(line)) do
    local path = name ~= ""
      and not name:find("%c")
      and paths.resolve(paths.absolute(name, plan.cwd))
    local explanation = path and explain(box, path, complaint)
    if path and explanation then
      return text.printable(path)
        .. " "
        .. (explanation:find("read%-only") and explain_own(case, path) or explanation)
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
    if lowered:find(words, 1, true) and (failed or complaint ~= "missing") then
      return complaint
    end
  end
end

---@param case Case
---@param box Sandbox
---@param plan Plan
---@param result Result
---@return string[]
return function(case, box, plan, result)
  local hints, examined = {}, 0
  local output = result.stderr:sub(-TAIL) .. "\n" .. (result.ok and "" or result.stdout:sub(-TAIL))
  for line in output:gmatch("[^\r\n]+") do
    local lowered = #line <= MAX_LINE and line:lower() or ""
    local complaint = examined < MAX_LINES and complaint_in(lowered, not result.ok)
    examined = examined + (complaint and 1 or 0)
    local hint = transaction_hint(box, lowered)
      or complaint and path_hint(case, box, plan, line, complaint)
      or network_hint(box, lowered)
    if hint == OFFLINE and case.job.dry_run then
      hint, case.job.is_cut_off = nil, true
    end
    if hint and #hints < MAX_HINTS and not tables.contains(hints, hint) then
      hints[#hints + 1] = hint
    end
  end
  hints[#hints + 1] = result.limit == "flood" and FLOOD or nil
  if result.signal == core.SIGSYS then
    hints[#hints + 1] =
      "the program probably uses a 32-bit ABI, which no sandbox of luaexec's allows"
  end
  return hints
end
