-- Under SELinux a container can use only those files of the host that are labelled for containers.
--
-- A new label lasts, and can keep the file's own programs from it. So both engines' manuals keep
-- relabelling to a project's data, and Podman's turns the separation off for anything else.
local core = require "luaexec.core"
local paths = require "luaexec.base.paths"
local tables = require "luaexec.base.tables"

local SCRATCH = { "/tmp", "/var/tmp" }

---@return boolean
local function is_enabled()
  return core.files.type("/sys/fs/selinux/enforce") ~= nil
end

---@param settings SandboxSettings
---@return boolean
local function policy_decides(settings)
  local extra = " " .. table.concat(settings.extra_args or {}, " ")
  return extra:find(" %-%-security%-opt[= ]label[=:]") ~= nil
end

---One with no label that matters: in a visible folder of the home, or in a temporary folder.
---@param workspace string
---@return boolean
local function is_plain_project(workspace)
  local home = paths.resolve(paths.home() or "/")
  if paths.holder(home, { workspace }) then
    return false
  end
  local base = home ~= "/" and paths.holder(workspace, { home }) or paths.holder(workspace, SCRATCH)
  local below = base and workspace:sub(#base + 1) or ""
  return below ~= "" and not below:find("^/%.") and not below:find("^/public_html")
end

---Docker relabels only through --volume, which cannot spell a colon.
---@param box Sandbox
---@param bind Bind
---@return boolean
local function may_relabel(box, bind)
  local workspace = box.view.settings.workspace
  local own = tables.append({ is_plain_project(workspace) and workspace or nil }, box.view.roots)
  return paths.holder(bind.source, own) ~= nil
    and core.files.type(bind.source) ~= "socket"
    and not (bind.source .. bind.target):find(":", 1, true)
end

---@param box Sandbox
---@param binds Bind[] of the host's files
---@return "relabel"|"disable"|nil
return function(box, binds)
  if not binds[1] or not is_enabled() or policy_decides(box.view.settings) then
    return nil
  end
  for _, bind in ipairs(binds) do
    if not may_relabel(box, bind) then
      return "disable"
    end
  end
  return "relabel"
end
