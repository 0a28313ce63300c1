-- The command lines of docker and podman.
local core = require "luaexec.core"
local mounts = require "luaexec.run.container.mounts"
local network = require "luaexec.sandbox.network"
local tables = require "luaexec.base.tables"

local argv = {}

local DEFAULT_IMAGE = "python:3.12-slim"

local FIXED = {
  "--read-only",
  "--security-opt=no-new-privileges",
  "--entrypoint=", -- exactly the plan's argv
  "--env-file=/dev/fd/3", -- the launch's attachment
  "--log-driver=none", -- the output is not redacted yet
  "--stop-timeout=0", -- the keeper has given the grace already
}

-- Left alone, podman makes /run and /var/tmp writable, and passes on the caller's proxy variables.
local OWN = { podman = { "--read-only-tmpfs=false", "--http-proxy=false", "--detach-keys=" } }

---Without `user` the command is the caller, so that what it writes is the caller's.
---@param settings SandboxSettings
---@return string[]
local function user_options(settings)
  local uid, gid = core.identity()
  if settings.user then
    local user, group = settings.user:match("^(%d+):?(%d*)$")
    return { ("--user=%s:%s"):format(user, group ~= "" and group or user) }
  end
  local rootless = settings.engine == "podman" and uid ~= 0
  return { ("--user=%d:%d"):format(uid, gid), rootless and "--userns=keep-id" or nil }
end

---@param limits Limits
---@return string[]
local function limit_options(limits)
  local options, seconds = {}, limits.cpu_time and math.ceil(limits.cpu_time)
  local function add(format, amount, second)
    options[#options + 1] = amount and format:format(amount, second or amount) or nil
  end
  add("--memory=%d", limits.memory)
  add("--memory-swap=%d", limits.memory) -- the two together, so no swap
  add("--cpus=%g", limits.cpus)
  add("--pids-limit=%d", limits.pids)
  add("--ulimit=cpu=%d:%d", seconds, seconds and seconds + 1)
  add("--ulimit=fsize=%d:%d", limits.file_size)
  add("--ulimit=nofile=%d:%d", limits.open_files)
  return options
end

---@class ContainerRun
---@field name string of the container
---@field argv string[] the command's
---@field cwd string inside
---@field limits Limits
---@field options string[] for its variables and streams

---@param box Sandbox
---@param run ContainerRun
---@return string[]
function argv.run(box, run)
  local settings = box.view.settings
  local words = { box.engine, "run", "--workdir=" .. run.cwd, "--name=" .. run.name }
  words[#words + 1] = network.reaches_out(settings) and "--network=host" or "--network=none"
  words[#words + 1] = settings.drop_capabilities ~= false and "--cap-drop=ALL" or nil
  for _, more in ipairs({
    FIXED,
    OWN[box.engine] or {},
    user_options(settings),
    limit_options(run.limits),
    mounts(box),
    run.options,
    settings.extra_args or {},
    { settings.image or DEFAULT_IMAGE },
    run.argv,
  }) do
    tables.append(words, more)
  end
  return words
end

---@param engine string
---@param name string
---@return string[]
function argv.inspect(engine, name)
  return { engine, "container", "inspect", name }
end

---@param engine string
---@param name string
---@return string[]
function argv.remove(engine, name)
  return { engine, "rm", "--force", "--volumes", name }
end

return argv
