-- A sandbox's mount steps, as options of `docker run` and `podman run`.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local selinux = require "luaexec.run.container.selinux"
local text = require "luaexec.base.text"

---The value of --mount is a line of CSV.
---@param field string
---@return string
local function csv(field)
  return field:find('[,"\r\n]') and '"' .. field:gsub('"', '""') .. '"' or field
end

---CSV drops the CR of a CRLF, and JSON replaces what is no UTF-8: another path would be covered.
---@param box Sandbox
---@param path string
local function check_spelling(box, path)
  if not utf8.len(path) or path:find("\r\n", 1, true) then
    fail("%s cannot mount %s: a path must be UTF-8, without CRLF", box.engine, text.printable(path))
  end
end

---@class Bind
---@field source string
---@field target string
---@field writable? boolean

---@param source string
---@param target string
---@param writable boolean?
---@return Bind
local function bind(source, target, writable)
  return { source = source, target = target, writable = writable }
end

---The label is the shared one, since commands run side by side in one workspace.
---@param mount Bind
---@param relabels boolean
---@return string
local function bind_option(mount, relabels)
  if relabels then
    return ("--volume=%s:%s:%s,z"):format(
      mount.source,
      mount.target,
      mount.writable and "rw" or "ro"
    )
  end
  local fields = { "type=bind", csv("source=" .. mount.source), csv("target=" .. mount.target) }
  fields[#fields + 1] = not mount.writable and "readonly" or nil
  return "--mount=" .. table.concat(fields, ",")
end

---Unless it is told not to, podman copies into a tmpfs what that covers.
---@param box Sandbox
---@param path string
---@param options string
---@return string
local function tmpfs(box, path, options)
  if path:find(":", 1, true) then
    fail("%s cannot hide %s, because of the colon in its name", box.engine, path)
  end
  return ("--tmpfs=%s:%s%s"):format(path, options, box.engine == "podman" and ",notmpcopyup" or "")
end

---@type table<string, fun(step: core.MountStep, box: Sandbox): string|Bind|nil>
local OPTIONS = {}

function OPTIONS.read(step)
  return bind(step.source or step.path, step.path)
end

function OPTIONS.write(step)
  return bind(step.source or step.path, step.path, true)
end

OPTIONS.protect = OPTIONS.read

function OPTIONS.hide(step, box)
  local is_folder = core.files.type(step.path) == "directory"
  return is_folder and tmpfs(box, step.path, "ro,mode=000") or bind("/dev/null", step.path)
end

---A hidden folder that holds mount points, which the engine has to be able to make.
function OPTIONS.frame(step, box)
  return step.path ~= "/" and tmpfs(box, step.path, "mode=755,size=4096") or nil
end

function OPTIONS.tmpfs(step, box)
  if step.path == "/dev/shm" then
    return step.source and "--shm-size=" .. step.source
  end
  local size = step.source and ",size=" .. step.source or ""
  return tmpfs(box, step.path, "rw,exec,nosuid,nodev,mode=1777" .. size)
end

---A mount point cannot be moved aside. A folder that is covered or granted is one already.
function OPTIONS.pin(step, box)
  local view = box.view
  for _, other in ipairs(box.layout.mounts) do
    if other.path == step.path and other ~= step and not other.watch_only then
      return nil
    end
  end
  local covered = paths.holder(step.path, view.frozen) or paths.holder(step.path, view.hidden)
  local is_folder = core.files.type(step.path) == "directory"
  return is_folder and not covered and bind(step.path, step.path, true) or nil
end

local function engine_decides() end
OPTIONS.dev, OPTIONS.proc = engine_decides, engine_decides

---@param step MountStep
function OPTIONS.link(step)
  return step.is_worktree and bind("/dev/null", step.path) or nil
end

---@param box Sandbox
---@return string[]
return function(box)
  local mounts, binds = {}, {}
  for _, step in ipairs(box.layout.mounts) do
    local translate = OPTIONS[step.kind] or fail("%s has no %s mounts", box.engine, step.kind)
    if not step.watch_only then
      check_spelling(box, step.path)
      local mount = translate(step, box)
      mounts[#mounts + 1] = mount
      binds[#binds + 1] = type(mount) == "table" and mount.source ~= "/dev/null" and mount or nil
    end
  end
  local labels = selinux(box, binds)
  local options = { labels == "disable" and "--security-opt=label=disable" or nil }
  for _, mount in ipairs(mounts) do
    options[#options + 1] = type(mount) == "table"
        and bind_option(mount, labels == "relabel" and mount.source ~= "/dev/null")
      or mount
  end
  return options
end
