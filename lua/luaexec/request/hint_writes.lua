-- The hint about a write that a supervisor has refused, with a grant that would let that call succeed.
local causes = require "luaexec.request.hint_causes"
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local requests = require "luaexec.request.fields"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

-- How programs name a lock, or a draft that they will rename.
local DRAFTS =
  { "%.lo?ck$", "^%.?te?mp", "[-_.]te?mp%f[%A]", "%.sw.$", "%.new$", "^sed%w%w%w%w%w%w$" }

local TAKES_AWAY = tables.set("remove move_out")

local DRAFT = "%s is a lock or a temporary file, in a folder that is read-only in this sandbox"
local NEEDS_FOLDER = "%s cannot be %s in this sandbox, where its folder is read-only"
local IN_PLACE = "; a file there can only be written in place, with a grant of its own, "
  .. "or else the user has to do it"
local MADE_FIRST = " (a grant makes that folder beforehand, so use mkdir -p)"

---@param name string
---@return boolean
local function ends_randomly(name)
  local tail = name:match("%w%w%w%w%w%w$") or ""
  return tail:find(".%u") ~= nil and tail:find("[%l%d]") ~= nil or tail:find("^%d+$") ~= nil
end

---Whether a program has made up a name for a file that it will not keep.
---@param context Context
---@param refusal BlockedCall
---@return boolean
local function is_draft(context, refusal)
  local name = refusal.target:match("[^/]*$")
  local seems_so = ends_randomly(name) and refusal.op == "write"
  for _, pattern in ipairs(DRAFTS) do
    seems_so = seems_so or name:find(pattern) ~= nil
  end
  return seems_so
    and not core.files.type(refusal.target)
    and not requests.line(context.eval.request):find(name, 1, true)
end

---What a grant of the path itself would not allow. In a closed folder, a granted path exists from
---the start.
---@param view View
---@param refusal BlockedCall
---@return string? participle
local function change_to_folder(view, refusal)
  local path, op = refusal.target, refusal.op
  local type = core.files.type(path)
  if TAKES_AWAY[op] or tables.contains(view.write, path) then
    return "removed or replaced"
  elseif type then
    return op == "move_in" and type ~= "directory" and "removed or replaced" or nil
  end
  local is_closed = not view:granted(paths.existing(path))
  return is_closed and (op == "link" or op == "move_in") and "made by a link or a move" or nil
end

---@param context Context
---@param view View
---@param path string
---@param problem string
---@return string
local function folder_hint(context, view, path, problem)
  local folder = paths.parent(path)
  local is_too_much = paths.within((paths.resolve(paths.home())), folder)
    or paths.within(view.settings.workspace, folder)
    or causes.of_closing(view, folder) == "login"
  if is_too_much then
    return problem .. IN_PLACE
  end
  return causes.advise(context, problem .. "; sandbox.write would allow it", "write:" .. folder)
end

---@param context Context
---@param box Sandbox
---@param refusal BlockedCall
---@param more string
---@return string
local function outside_hint(context, box, refusal, more)
  local path, view = refusal.target, box.view
  local shown, cause = text.printable(path), causes.of_read_only(box, path)
  local is_own = tables.contains(context.eval:real_own_files(), path)
  local is_plain = not is_own and (cause == "unlisted" or tables.contains(view.write, path))
  local change = is_plain and change_to_folder(view, refusal)
  if change then
    return folder_hint(context, view, path, NEEDS_FOLDER:format(shown, change) .. more)
  elseif is_plain and is_draft(context, refusal) then
    return folder_hint(context, view, path, DRAFT:format(shown) .. more)
  end
  local is_folder = refusal.op == "mkdir"
  local is_made = is_folder and not core.files.type(path) and not view:granted(paths.existing(path))
  return causes.hint(context, path, cause, {
    more = (is_made and MADE_FIRST or "") .. more,
    is_folder = is_folder,
  })
end

---@param context Context
---@param box Sandbox
---@param refusal BlockedCall
---@param others BlockedCall[] in the same folder, and refused for the same reason
---@return string
return function(context, box, refusal, others)
  local path, cause = refusal.target, refusal.cause
  local more = others[2] and ("; the same goes for %d more in that folder"):format(#others)
    or others[1] and "; the same goes for " .. text.printable(others[1].target:match("[^/]*$"))
    or ""
  if refusal.reason then
    local hint = text.printable(refusal.reason) .. more
    return refusal.is_failure and hint or causes.advise(context, hint, "write:" .. path)
  elseif cause == "holds" then
    return text.printable(path) .. " " .. causes.of_pin(assert(refusal.held), refusal.is_hidden)
  elseif cause == "outside" and not paths.holder(path, box.view.hidden) then
    return outside_hint(context, box, refusal, more)
  end
  cause = cause == "outside" and "hidden" or cause
  return causes.hint(context, path, cause --[[@as string]], { more = more })
end
