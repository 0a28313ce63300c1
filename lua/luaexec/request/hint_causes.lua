-- Why a sandbox refuses a path or a connection, in words that name the policy's field.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local consent = lazy "luaexec.request.consent"

local causes = {}

causes.OFFLINE = "the command probably needs the network, which is off in this sandbox; "
  .. "sandbox.network would allow it"
causes.PAST_THE_PROXY = "the command probably connected directly, but only the proxy in "
  .. "$https_proxy leads to the hosts in sandbox.network.allow, and localhost is the sandbox's own"

causes.READ_ONLY = {
  protected = "read-only in this sandbox, by sandbox.protect",
  not_yet_there = "read-only in this sandbox: a path in sandbox.write counts only "
    .. "if it exists already",
  host_tmp = 'read-only in this sandbox; use $TMPDIR, or sandbox.tmp = "host" would allow it',
  unlisted = "read-only in this sandbox; sandbox.write would allow it",
}

causes.OTHERS = {
  hidden = "hidden in this sandbox, by sandbox.hide",
  home = 'closed in this sandbox, by sandbox.home = "tools"; '
    .. "sandbox.read would open it for reading only",
  login = "closed in this sandbox, as a credential that sandbox.home and sandbox.hide_logins "
    .. "keep from commands; sandbox.read would open it for reading only",
  in_place = "writable only in place in this sandbox: to remove or replace it, a command needs "
    .. "to write its folder",
  outside = "probably outside this sandbox; sandbox.read or sandbox.write would allow it",
  socket = "a socket of the host's; sandbox.sockets would allow it",
  behind_tmp = "in the host's /tmp, which this sandbox replaces; sandbox.read or "
    .. "sandbox.write would allow it",
  own_file = "the policy's own file or its audit log, which no command may change",
}

---@param box Sandbox
---@param path string real
---@return string cause a key of READ_ONLY
function causes.of_read_only(box, path)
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
function causes.of_closing(view, path)
  local barrier = view:is_listed(path) and view:barrier(path)
  for _, mask in ipairs(view.masks) do
    barrier = mask.is_login and paths.within(path, mask.path) and mask.path or barrier
  end
  local is_home = barrier and tables.contains(assert(view.home).folders, barrier)
  return barrier and core.files.type(path) and (is_home and "home" or "login") or nil
end

---@param held string
---@param is_hidden boolean?
---@return string
function causes.of_pin(held, is_hidden)
  local reason = "cannot be moved or removed in this sandbox: it leads to %s, which is %s"
  return reason:format(text.printable(held), is_hidden and "hidden" or "protected")
end

---Adds the way to ask for grants, if there is one.
---@param context Context
---@param hint string
---@param ... string
---@return string
function causes.advise(context, hint, ...)
  local advice = consent.advice(context, ...)
  local option = advice
    and hint:find("would %l+ it[%l ]*$")
    and advice:match("^(.*) would allow it$")
  return option and hint .. ", as would " .. option or advice and hint .. "; " .. advice or hint
end

---The whole hint. `more` follows the cause, and comes before the remedy.
---@param context Context
---@param path string real
---@param cause string a key of one of the tables above
---@param options? { is_guess: boolean?, is_folder: boolean?, more: string? }
---@return string
function causes.hint(context, path, cause, options)
  options = options or {}
  local is_write, is_guess = causes.READ_ONLY[cause] ~= nil, options.is_guess
  if is_write and tables.contains(context.eval:real_own_files(), path) then
    cause, is_guess = "own_file", false
  end
  local why, remedy = (causes.READ_ONLY[cause] or causes.OTHERS[cause]):match("^([^;]*)(.*)")
  local words = (is_guess and "probably " or "") .. why .. (options.more or "") .. remedy
  local hint = ("%s is %s"):format(text.printable(path), words)
  local access = is_write and "write:" or (cause == "home" or cause == "login") and "read:"
  local slash = options.is_folder and "/" or ""
  return access and causes.advise(context, hint, access .. path .. slash) or hint
end

return causes
