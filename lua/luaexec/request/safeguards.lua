-- Keeps a request from harming the project's secrets, or the user's caches through the project.
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local requests = require "luaexec.request.fields"
local secrets = require "luaexec.secrets"

local caches = lazy "luaexec.home.caches"
local text = lazy "luaexec.base.text"
local unshare = lazy "luaexec.workspace.hard_links"
local watch_write_back = lazy "luaexec.request.write_back"

local safeguards = {}

local STILL_SHARED = "files in %s may be hard links to a tool's cache, and luaexec could not copy "
  .. "them, so the request did not run: %s; remove that folder, or name the cache in sandbox.write"

---A transaction needs none of this: an overlay copies a file before it is changed.
---@param context Context
local function unshare_packages(context)
  local trees = context:project().installed
  local view = trees[1] and context:view()
  if view and not view.settings.transaction and caches.may_be_linked(view) then
    for _, tree in ipairs(trees) do
      if view:writable(tree) then
        local is_done, problem = pcall(unshare, view.state, tree)
        if not is_done then
          fail(STILL_SHARED, text.printable(tree), text.printable(tostring(problem)))
        end
      end
    end
  end
end

---@param context Context
function safeguards.prepare(context)
  local request = context.eval.request
  local given = requests.line(request) .. (context.caller.input or request.stdin or "")
  local has_marker = given:find(secrets.MARKER, 1, true) ~= nil
  if not context.caller.action then -- a patch replaces a file, and so parts it from its links
    unshare_packages(context)
  end
  if not context.caller.dry_run and (has_marker or next(context:project().files)) then
    context.write_back = watch_write_back(context, has_marker)
  end
end

---@param context Context
---@param hints string[]
function safeguards.conclude(context, hints)
  if context.write_back then
    context.write_back:conclude(hints)
  end
end

return safeguards
