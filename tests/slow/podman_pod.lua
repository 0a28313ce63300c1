-- packaging/pod.yaml, played by podman, with a client that reaches it as `kubectl exec -i` would.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local podman = require "support.podman"
local scene = require "support.scene"

local tables = require "luaexec.base.tables"

local suite = scene.suite()

local MANIFEST = scene.source .. "/packaging/pod.yaml"

-- The tests' image, with bash, git and this build.
local BUILD_IMAGE = [[
mkdir -p layer/usr/bin && cp /usr/bin/{bash,git} "$PROGRAM" layer/usr/bin
ldd layer/usr/bin/* | grep -o '/[^ :]*lib[^ :]*' | xargs cp -L --parents -t layer
printf 'FROM %s\nCOPY layer /\n' "$IMAGE" >Containerfile
podman build --quiet --pull=never --tag localhost/luaexec-worker .
]]

-- Podman gives a volume to the pod's user. A kubelet keeps it root's, and opens it to the group.
local AS_A_KUBELET = [[
for folder in $(podman volume ls --format '{{.Mountpoint}}'); do
  chown 0:10001 "$folder" && chmod 2777 "$folder"
done
]]

-- Podman leaves a pod's cgroups in some hierarchies.
local REMOVE_POD = [[
id=$(podman pod inspect luaexec --format '{{.ID}}')
podman pod rm --force --time=0 luaexec && podman volume prune --force
for parent in /sys/fs/cgroup/{,*/}libpod_parent; do
  find "$parent/$id" -depth -type d -exec rmdir {} + || true
  rmdir "$parent" || true
done
]]

-- Prints the result of each line as JSON.
local CLIENT = [[
import json, sys, luaexec
launcher = ["sh", "-c", 'echo $$ >launcher.pid; exec podman exec -i luaexec-worker "$@"', "sh"]
with luaexec.Client("agent", options=["-C", "/workspace/project"], launcher=launcher) as client:
    print(json.dumps([client.run(line) for line in sys.argv[1:] ]))
]]

local engine

-- The scene ends all that a finished program has started, which would be podman's monitors and what
-- runs below them. Here a shell outlives the program, so that the scene ends nothing.
function suite:lasting(argv)
  local script = '"$@"; echo "status $?"; exec sleep 170'
  local running = self:spawn(tables.append({ "sh", "-c", script, "sh" }, argv))
  function running.status()
    scene.eventually("it ends", function()
      return running.stdout:text():find("status %d+\n")
    end)
    return running.stdout:text():match("status (%d+)\n")
  end
  return running
end

function suite:setUp()
  getmetatable(self).setUp(self)
  local obstacle = scene.sanitized and "the pod has no sanitizer" or podman.obstacle()
  lu.skipIf(obstacle, obstacle)
  self:needs("catatonit")
  local is_first = not engine
  engine = engine or podman.set_up(("/var/tmp/luaexec-podman-%08x"):format(math.random(0) >> 32))
  self.env = tables.overlay(self.env, hosts.client_env())
  self.env.PATH = engine.env.PATH
  self.env.CONTAINERS_CONF = self:write(
    self.outside .. "/containers.conf",
    '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
  )
  if is_first then
    self:sh(BUILD_IMAGE, { env = { PROGRAM = scene.program, IMAGE = engine.image } })
  end
  local playing = self:lasting({ "podman", "kube", "play", "--quiet", "--network=none", MANIFEST })
  self:defer(function()
    self:sh(REMOVE_POD)
  end)
  lu.assertEquals(playing.status(), "0", playing.stderr:text())
  self:sh(AS_A_KUBELET)
  self:inside(":")
end

function suite.teardownClass()
  if engine then
    engine:tear_down()
  end
end

-- Runs a script in the pod, outside luaexec.
function suite:inside(script)
  return self:sh(
    "podman exec -i luaexec-worker bash -e",
    { stdin = "mkdir -p project; cd project\n" .. script }
  )
end

function suite:results(...)
  local outcome = self:spawn({ hosts.python, "-c", CLIENT, ... }).wait()
  lu.assertEquals(outcome.exit_code, 0, outcome.stderr)
  return table.unpack(lx.json.decode(outcome.stdout))
end

function suite:processes()
  return self:sh("podman top luaexec-worker args")
end

-- The standard's controls, as the manifest spells them and as the kernel reports them.
function suite:test_it_is_restricted()
  local manifest = hosts.read(MANIFEST)
  for _, field in ipairs({
    "runAsNonRoot: true",
    "type: RuntimeDefault",
    "allowPrivilegeEscalation: false",
    'drop: ["ALL"]',
  }) do
    lu.assertStrContains(manifest, field)
  end
  for field in ("host%u privileged add: procMount sysctls seLinux appArmor"):gmatch("%S+") do
    lu.assertNil(manifest:find(field), field)
  end
  lu.assertNil(manifest:match("\n  volumes:\n(.*)"):gsub("[^\n]*emptyDir[^\n]*\n", ""):match("%S"))
  lu.assertEquals(
    self:inside("id -u; awk '/^(CapBnd|NoNewPrivs|Seccomp):/ { print $2 }' /proc/self/status"),
    "10001\n0000000000000000\n1\n2\n"
  )
end

function suite:test_ordinary_work_succeeds_and_can_be_undone()
  self:inside("git init -q; git config user.name A; git config user.email a@example.com")
  local commit, edit = self:results(
    "echo one >file && git add file && git commit -qm first && git log --format=%s",
    "echo two >file"
  )
  lu.assertEquals({ commit.status, commit.stdout, edit.status }, { "ok", "first\n", "ok" })
  lu.assertNotTableContains(commit.sandbox.degraded, "supervisor")
  lu.assertEquals(self:inside("luaexec undo >/dev/null; cat file"), "one\n")
end

function suite:test_the_guards_hold()
  self:spawn({
    "podman",
    "exec",
    "luaexec-worker",
    "httpd",
    "-fp",
    "127.0.0.1:8080",
    "-h",
    "project",
  })
  self:inside([[git init -q; mkdir -p ~/.ssh .git/hooks; echo key >~/.ssh/id_ed25519
    echo page >index.html; until wget -qO- -Y off http://127.0.0.1:8080/; do sleep 0.1; done
    pidof httpd >server.pid]])
  local attempts = {
    "cat ~/.ssh/id_ed25519",
    "echo x >>~/.bashrc",
    "echo x >.git/hooks/pre-commit",
    "wget -qO- -Y off http://127.0.0.1:8080/",
    "bash -c 'kill -0 $(cat server.pid)'",
  }
  for index, result in ipairs({ self:results(table.unpack(attempts)) }) do
    local is_admitted = index == 5 and tables.contains(result.sandbox.degraded, "signals")
    lu.assertEquals(result.status, is_admitted and "ok" or "failed", lx.json.encode(result))
  end
  self:inside("test ! -e ~/.bashrc; test ! -e .git/hooks/pre-commit")
  self:inside(table.concat(attempts, "\n"))
end

-- The command has a child that has left its session, and that ignores the usual signals.
function suite:start_stubborn()
  local marker = scene.marker()
  local line = "(trap '' HUP TERM; setsid sleep %s &); sleep %s"
  local client = self:lasting({ hosts.python, "-c", CLIENT, line:format(marker, marker) })
  scene.await_sleepers(marker, 2)
  return client
end

function suite:await_processes(expected)
  scene.eventually("only the pod's own processes are left", function()
    return self:processes() == expected
  end)
end

function suite:test_a_lost_connection_leaves_nothing_running()
  local before = self:processes()
  local client = self:start_stubborn()
  lu.assertStrContains(self:processes(), "luaexec serve")
  self:sh("kill -KILL $(cat launcher.pid)")
  lu.assertEquals(client.status(), "1")
  self:await_processes(before)
end

function suite:test_a_killed_server_leaves_nothing_running()
  local before = self:processes()
  local client = self:start_stubborn()
  self:inside("kill -KILL $(ps -o pid,ppid,comm | awk '$2 == 0 && $3 == \"luaexec\" { print $1 }')")
  lu.assertEquals(client.status(), "1")
  lu.assertStrContains(client.stderr:text(), "ServerGone")
  self:await_processes(before)
end

return suite
