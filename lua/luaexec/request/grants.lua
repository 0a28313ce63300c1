-- Paths and hosts that a request may use beyond its policy's, because its user has said so.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local new_placeholders = require "luaexec.request.placeholders"
local paths = require "luaexec.base.paths"
local requests = require "luaexec.request.fields"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local host_grants = lazy "luaexec.request.host_grants"

local grants = {}

---@class PathGrant
---@field access "read"|"write"
---@field path string real
---@field subject string "ACCESS:PATH"
---@field links Link[] those that led to it
---@field needs_approval? boolean
---@field written? string as the request has it, unless that does not name it
---@field hide? string[] patterns for luaexec's own files, which it would otherwise show

---@alias AnyGrant PathGrant|HostGrant

---@param eval Evaluation
---@param list string[]?
---@return string[]
local function real_paths(eval, list)
  local real = {}
  for index, path in ipairs(list or {}) do
    real[index] = paths.resolve(paths.absolute(path, eval.request.workspace))
  end
  return real
end

---@param eval Evaluation
---@param written string
---@return AnyGrant? nil if it is about no path or host
local function locate(eval, written)
  local access, given = written:match("^(%a+):(.+)$")
  if access == "read" or access == "write" then
    local path, _, links = paths.resolve(paths.absolute(given, eval.request.workspace))
    return { access = access, path = path, subject = access .. ":" .. path, links = links or {} }
  end
  return access == "connect" and host_grants.parse(written) or nil
end

---@param view View|false
---@param path string
---@return boolean
local function is_hidden(view, path)
  for _, mask in ipairs(view and view.masks or {}) do
    if mask.kind == "hide" and not mask.is_login and paths.within(path, mask.path) then
      return true
    end
  end
  return false
end

---@param context Context
---@param grant AnyGrant
---@param others AnyGrant[]
---@return Link? one that a command could have made
local function planted_link(context, grant, others)
  local view = context:view()
  local writable = tables.append({ context.eval.request.workspace }, state.roots())
  tables.append(writable, view and view.write or nil)
  for _, other in ipairs(others) do
    writable[#writable + 1] = other.access == "write" and other.path or nil
  end
  for _, link in ipairs(grant.links) do
    if paths.holder(link.path, writable) then
      return link
    end
  end
end

---@param context Context
---@param grant AnyGrant
---@param others AnyGrant[] the request's
---@return string? why it cannot be given, whoever approves
local function obstacle(context, grant, others)
  if not grant.path then
    return nil
  end
  local path, link = grant.path, planted_link(context, grant, others)
  if link then
    local problem = "it was named through the link %s, which a command could have made"
    return problem:format(link.path) .. "; name the real path"
  elseif paths.holder(path, state.roots()) then
    return "it is in luaexec's state folder"
  elseif paths.holder(path, context.eval:real_own_files()) then
    return "it is one of the policy's files, or the audit log"
  elseif paths.within(path, "/proc") then
    return "/proc would show other processes' files and variables"
  elseif is_hidden(context:view(), path) then
    return "it is hidden by sandbox.hide"
  end
end

---@param eval Evaluation
---@param grant AnyGrant
---@return string? why the policy does not let it be asked for
local function limit(eval, grant)
  local setting = eval.settings.grants
  if grant.access == "connect" then
    return host_grants.limit(setting, grant --[[@as HostGrant]])
  elseif not setting then
    return "the policy has grants = false"
  elseif not paths.holder(grant.path, real_paths(eval, setting[grant.access])) then
    return "it is outside the policy's grants." .. grant.access
  end
end

---A supervisor lets a command make a new name only in a folder that it can read, and a patch in none.
---@param context Context
---@param grant AnyGrant
---@return boolean
local function must_be_made(context, grant)
  local view = grant.access == "write" and not core.files.type(grant.path) and context:view()
  if not view or paths.holder(grant.path, view.write) or context.caller.dry_run then
    return false
  end
  return context.eval.request.kind == "patch" or not view:granted(paths.existing(grant.path))
end

---How a request uses a path that does not exist yet.
---@param request Request
---@param path string
---@return boolean is_folder
---@return boolean is_made by mkdir, which leaves no trace in a folder that is there already
local function use_of(request, path)
  local name = path:match("[^/]*$"):gsub("%p", "%%%0")
  local said = (" %s %s "):format(requests.line(request), table.concat(request.paths or {}, " "))
  local is_made = said:find("%f[%w]mkdir [^;&|\n]*%f[^%s/]" .. name .. "/?[%s;&|)'\"]") ~= nil
  return is_made or said:find("[%s/]" .. name .. "/") ~= nil, is_made
end

---@param context Context
---@param grant AnyGrant
---@return string[] patterns
local function own_files_to_hide(context, grant)
  local view, patterns = context:view(), {}
  for _, path in ipairs(view and grant.path and context.eval:real_own_files() or {}) do
    local is_shown = paths.within(path, grant.path) and not assert(view):granted(path)
    patterns[#patterns + 1] = is_shown and path:gsub("[*?[]", "[%0]") or nil
  end
  return patterns
end

---A grant of a folder opens no login in it, so only the same path counts.
---@param list AnyGrant[]
---@param grant AnyGrant
---@return AnyGrant? one that gives as much
local function find_same(list, grant)
  for _, other in ipairs(list) do
    if other.subject == grant.subject or other.path == grant.path and other.access == "write" then
      return other
    end
  end
end

---A stored path was real, so a link in it has been made since.
---@param context Context
---@param standing table<string, "policy"|"stored">
---@return AnyGrant[]
local function standing_grants(context, standing)
  local found, passed = {}, {}
  for _, subject in ipairs(tables.sorted_keys(standing)) do
    local grant = locate(context.eval, subject)
    local is_outdated = grant
      and standing[subject] == "stored"
      and (grant.path and grant.links[1] or limit(context.eval, grant))
    found[#found + 1] = not is_outdated and grant or nil
  end
  for _, grant in ipairs(found) do
    passed[#passed + 1] = not obstacle(context, grant, found) and grant or nil
  end
  return passed
end

---Finds the request's grants, once, so that what is approved is what is given.
---@param context Context
---@param standing table<string, "policy"|"stored"> the subjects that need no asking
---@return string[]? asked those that need approval, by their real paths
---@return string? refusal in their place
function grants.judge(context, standing)
  local eval, passed, asked = context.eval, standing_grants(context, standing), {}
  for _, written in ipairs(eval.request.grants or {}) do
    local grant = assert(locate(eval, written))
    local same = find_same(passed, grant)
    local why = obstacle(context, grant, passed) or not same and limit(eval, grant)
    if why then
      return nil, text.printable(("%s cannot be granted: %s"):format(grant.subject, why))
    elseif not same then
      grant.needs_approval, passed[#passed + 1], asked[#asked + 1] = true, grant, grant.subject
    end
    local named = same or grant
    named.written = named.access == grant.access and written or named.written
  end
  for _, grant in ipairs(passed) do
    grant.hide = own_files_to_hide(context, grant)
  end
  context.grants = passed[1] and passed
  context:forget_view()
  return asked
end

---@param context Context
---@return AnyGrant[]
function grants.in_force(context)
  local given = {}
  for _, grant in ipairs(context.grants or {}) do
    given[#given + 1] = (not grant.needs_approval or context.eval.request.approved) and grant or nil
  end
  return given
end

---A standing grant of a path that has to be made counts only for a request that names it.
---@param context Context
---@param written string
---@return string? subject unless it would be refused, or the request has it already
function grants.askable(context, written)
  local grant, given = locate(context.eval, written), grants.in_force(context)
  local same = grant and find_same(given, grant)
  if not grant or grant.path and same and (same.written or not must_be_made(context, same)) then
    return nil
  end
  local is_refused = limit(context.eval, grant) or obstacle(context, grant, given)
  return not is_refused and grant.subject .. (written:match("[^:](/)$") or "") or nil
end

---@param context Context
function grants.prepare(context)
  local placeholders = new_placeholders(context.scope)
  for _, grant in ipairs(grants.in_force(context)) do
    if grant.access == "write" and core.files.type(grant.path) then
      placeholders:hold(grant.path) -- it may be another request's
    end
    if grant.written and must_be_made(context, grant) then
      local is_folder, is_made = use_of(context.eval.request, grant.path)
      local type = (is_folder or grant.written:find("/$")) and "folder" or "file"
      placeholders:make(grant.path, type, is_made)
    end
  end
  context:forget_view()
end

---@param sandbox SandboxSettings
---@param grant PathGrant
---@param writable string[] the policy's trees
local function open_path(sandbox, grant, writable)
  if paths.resolve(grant.path) ~= grant.path then
    fail("%s leads through a link since it was asked about", text.printable(grant.path))
  elseif grant.access == "write" then
    sandbox.granted = tables.append(sandbox.granted or {}, { grant.path })
  end
  -- A mount of its own would keep a path in a writable tree from being renamed or removed.
  local is_inside = grant.access == "write" and paths.holder(grant.path, writable)
  if not is_inside and core.files.type(grant.path) then
    sandbox[grant.access] = tables.append(tables.copy(sandbox[grant.access]), { grant.path })
    sandbox.hide = tables.append(tables.copy(sandbox.hide), grant.hide)
  end
end

---@param context Context
---@param sandbox SandboxSettings a copy of the policy's, which shares its lists
function grants.widen(context, sandbox)
  local writable = real_paths(context.eval, sandbox.write)
  for _, grant in ipairs(grants.in_force(context)) do
    if grant.access == "connect" then
      host_grants.widen(sandbox, grant --[[@as HostGrant]])
    else
      open_path(sandbox, grant --[[@as PathGrant]], writable)
    end
  end
end

return grants
