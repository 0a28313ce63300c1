-- A real container engine with no daemon and no registry, kept apart from the machine's own.
--
--     local engine = podman.set_up(folder)   -- once podman.obstacle() has returned nil
--     engine.env       variables for luaexec: its PATH leads to a podman that uses `folder`
--     engine.sandbox   Lua source for a policy's `sandbox`: the engine, the image and extra_args
--     engine.program, engine.image, engine.extra_args    for running podman directly
--     engine:containers(), engine:tear_down()
local lx = require "luaexec"

local cgroupfs = require "luaexec.run.limits.cgroupfs"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local tables = require "luaexec.base.tables"

local podman = {}

local IMAGE = "localhost/luaexec-test"

-- The machine's Python, without what the tests never import, and busybox for everything else.
local BUILD_IMAGE = [[
mkdir -p image/usr/bin image/usr/lib image/etc image/tmp && cd image
ln -s usr/bin bin && cp "$(command -v busybox)" usr/bin/
for name in $(usr/bin/busybox --list | grep -vx busybox); do ln -s busybox "usr/bin/$name"; done
cp -L /usr/bin/python3 usr/bin/
library=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
tar -C / -ch --exclude=test --exclude='config-*' --exclude='*-packages' \
  --ignore-failed-read "${library#/}" | tar -x
ldd usr/bin/python3 usr/bin/busybox | grep -o '/[^ :]*lib[^ :]*' | xargs cp -L --parents -t .
chmod -R a+rX . && chmod 1777 tmp && tar -c . | ../bin/podman import --quiet - "$0"
cd .. && rm -rf image
]]

local WRAPPER = [[
#!/bin/sh
exec %s --root=%s/root --runroot=%s/run --tmpdir=%s/tmp --storage-driver=%s \
  --runtime=runc --cgroup-manager=cgroupfs --events-backend=none "$@"
]]

local function sh(script, cwd, ...)
  local stdout, stderr = lx.capture(), lx.capture()
  local process <close> = assert(lx.spawn({
    argv = { "bash", "-ec", script, ... },
    cwd = cwd,
    env = { PATH = os.getenv("PATH"), HOME = os.getenv("HOME") },
    stdout = stdout,
    stderr = stderr,
    timeout = "3m",
  }))
  return process:wait().exit_code == 0 and stdout:text() or nil, stderr:text()
end

-- Why podman cannot be used here, if it cannot.
function podman.obstacle()
  for _, program in ipairs({ "podman", "runc", "busybox", "/usr/bin/python3" }) do
    if not sh('command -v "$0"', "/", program) then
      return program .. " is not installed"
    end
  end
  local privileged = core.identity() == 0 and sh("unshare --mount --net true", "/")
  return not privileged and "podman is tested only as root, with root's capabilities" or nil
end

local Engine = {}
Engine.__index = Engine

-- The names of all containers, running or not.
function Engine:containers()
  local names = assert(sh('"$0" ps --all --format "{{.Names}}"', self.folder, self.program))
  return tables.sorted_keys(tables.set(names))
end

-- Removes the containers, the storage and the cgroups.
function Engine:tear_down()
  sh('"$0" rm --all --force --time=0; umount root/overlay', self.folder, self.program)
  assert(disk.remove_tree(self.folder))
  local hierarchies = core.files.list("/sys/fs/cgroup") or {}
  for name in pairs(tables.overlay(hierarchies, { ["."] = true })) do
    cgroupfs.persist(function()
      return cgroupfs.remove(("/sys/fs/cgroup/%s%s"):format(name, self.cgroup))
    end)
  end
end

-- `folder` is a real path that does not exist yet. podman wants it under 45 characters long.
function podman.set_up(folder)
  local self = setmetatable({ folder = folder, image = IMAGE }, Engine)
  self.program = disk.make_folders(folder .. "/bin") .. "/podman"
  self.env = { PATH = folder .. "/bin:" .. os.getenv("PATH") }
  self.cgroup = ("/podman-test-%08x"):format(math.random(0) >> 32)
  self.extra_args = {
    "--pull=never",
    "--ulimit=nofile=1024:1024", -- podman's own are above many machines' hard limits
    "--ulimit=nproc=1024:1024",
    "--cgroup-parent=" .. self.cgroup,
  }
  local sandbox = '{ engine = "podman", image = "%s", extra_args = { "%s" } }'
  self.sandbox = sandbox:format(IMAGE, table.concat(self.extra_args, '", "'))

  local real, at = assert(sh("command -v podman", "/")):match("[^\n]+"), lx.quote(folder)
  local on_overlay = sh("stat -f -c %T .", folder) == "overlayfs\n"
  disk.write(self.program, WRAPPER:format(real, at, at, at, on_overlay and "vfs" or "overlay"))
  assert(core.files.set_mode(self.program, tonumber("755", 8)))
  local built, problem = sh(BUILD_IMAGE, folder, IMAGE)
  if not built then
    self:tear_down()
    error("cannot build the image: " .. problem, 0)
  end
  return self
end

return podman
