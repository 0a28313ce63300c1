-- What the docker engine asks of its command line, shown by a stub that keeps a log.
local lu = require "luaunit"
local lx = require "luaexec"

local core = require "luaexec.core"
local pretend_selinux = require "support.selinux"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

-- It acts as $ON_RUN, $ON_INSPECT and $ON_RM say. Those are luaexec's own variables.
local STUB = [[
#!/bin/sh
log=${0%/*}/$1
printf '%s\0' "$@" >"$log.argv"
case $1 in
run) env >"$log.env"; cat /dev/fd/3 >"$log.file"; eval "${ON_RUN:-cat}" ;;
container) eval "${ON_INSPECT:-cat \"\$log.json\"}" ;;
rm) eval "$ON_RM" ;;
esac
]]

local STARTED = "2024-05-01T10:00:00Z"

local function on_docker(sandbox, more, base)
  local policy = '{ extends = "%s", sandbox = { engine = "docker", %s }, %s }'
  return policy:format(base or "container", sandbox or "", more or "")
end

function suite:setUp()
  getmetatable(self).setUp(self)
  self.bin = self.root .. "/bin"
  assert(core.files.set_mode(self:write(self.bin .. "/docker", STUB), tonumber("755", 8)))
  self.env.PATH = self.bin .. ":" .. self.env.PATH
  self:record({})
end

-- Sets what `container inspect` answers.
function suite:record(state, config)
  self:write(
    self.bin .. "/container.json",
    lx.json.encode({
      {
        State = tables.overlay({ StartedAt = STARTED, Running = false, ExitCode = 0 }, state),
        HostConfig = config or { Memory = 1, NanoCpus = 1, PidsLimit = 1 },
      },
    })
  )
end

function suite:argv(verb)
  local words = {}
  for word in (self:read(("%s/%s.argv"):format(self.bin, verb)) or ""):gmatch("([^\0]*)\0") do
    words[#words + 1] = word
  end
  return words
end

function suite:name()
  return self:argv("run")[3]:match("^%-%-name=(luaexec%-.+)")
end

function suite:assert_removed()
  lu.assertEquals(self:argv("rm"), { "rm", "--force", "--volumes", self:name() })
end

function suite:test_a_proxy_with_a_password_stays_out_of_the_container()
  local proxies = { httpProxy = "http://me:password@proxy:1", ftpProxy = "http://proxy:1" }
  self:write("~/.docker/config.json", lx.json.encode({ proxies = { default = proxies } }))
  self:succeeds(on_docker(), "", { env = { http_proxy = proxies.httpProxy } })
  local given = table.concat(self:argv("run"), " ")
  lu.assertStrContains(given, " --env=http_proxy= --env=HTTP_PROXY ")
  lu.assertNotStrContains(given:lower(), "ftp_proxy")
end

function suite:test_the_container_policy_becomes_this_command_line()
  local output, result = self:succeeds(on_docker(), "print(1)")
  lu.assertEquals({ output, result.sandbox }, { "print(1)", { engine = "docker", degraded = {} } })
  lu.assertEquals(self:argv("run"), {
    "run",
    "--workdir=/tmp",
    "--name=" .. self:name(),
    "--network=none",
    "--cap-drop=ALL",
    "--read-only",
    "--security-opt=no-new-privileges",
    "--entrypoint=",
    "--env-file=/dev/fd/3",
    "--log-driver=none",
    "--stop-timeout=0",
    "--user=65534:65534",
    "--memory=268435456",
    "--memory-swap=268435456",
    "--cpus=1",
    "--pids-limit=128",
    "--shm-size=67108864",
    "--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size=67108864",
    "--interactive",
    "python:3.12-slim",
    "python3",
    "-",
  })
  lu.assertEquals(self:argv("container"), { "container", "inspect", self:name() })
  self:assert_removed()
end

function suite:test_each_container_has_a_name_of_its_own()
  self:succeeds(on_docker(), "")
  local first = self:name()
  self:succeeds(on_docker(), "")
  lu.assertNotEquals(self:name(), first)
end

function suite:test_each_setting_can_be_changed()
  local sandbox = 'image = "node:22", extra_args = { "--init", "-q" }, drop_capabilities = false, '
    .. 'network = true, user = "7"'
  local limits =
    'limits = { memory = false, cpus = 0.25, cpu_time = 2, file_size = "1k", open_files = 9 }'
  self:succeeds(on_docker(sandbox, 'shell = { "node" }, ' .. limits), "")
  local line = table.concat(self:argv("run"), " ")
  lu.assertStrMatches(line, ".* %-%-init %-q node:22 node")
  for _, option in ipairs({
    "network=host",
    "user=7:7",
    "cpus=0.25",
    "ulimit=cpu=2:3",
    "ulimit=fsize=1024:1024",
    "ulimit=nofile=9:9",
  }) do
    lu.assertStrContains(line, " --" .. option .. " ")
  end
  lu.assertNotStrContains(line, "--cap-drop")
  lu.assertNotStrContains(line, "--memory")
end

function suite:test_variables_reach_neither_the_argv_nor_the_client()
  local flags = { "--env", "DEMO_TOKEN=hunter2-hunter2", "--env", "DOCKER_HOST=elsewhere" }
  self:succeeds(on_docker(), "", { flags = flags, env = { OWN = "luaexec's" } })
  local file, client = self:read(self.bin .. "/run.file"), self:read(self.bin .. "/run.env")
  for _, value in ipairs({ "hunter2", "elsewhere" }) do
    lu.assertStrContains(file, value)
    lu.assertNotStrContains(client .. table.concat(self:argv("run")), value)
  end
  lu.assertStrContains(client, "OWN=luaexec's")
  lu.assertNotStrContains(file, "OWN")
end

function suite:test_a_variable_of_several_lines_passes_only_if_it_is_inherited()
  local policy, value = on_docker("", 'env = { inherit = "all" }'), "one\nINJECTED=two"
  self:succeeds(policy, "", { env = { LINES = value } })
  lu.assertTableContains(self:argv("run"), "--env=LINES")
  lu.assertNotStrContains(self:read(self.bin .. "/run.file"), "INJECTED")
  for _, variable in ipairs({
    "LINES=" .. value,
    "#LINES=1",
    "LINES=\xff",
    "LINES=" .. ("x"):rep(70000),
  }) do
    local result = self:run(policy, "", { flags = { "--env", variable } })
    lu.assertEquals(result.status, "error")
    lu.assertStrMatches(result.message, ".*cannot be given the variable #?LINES.*")
  end
end

function suite:test_a_path_cannot_add_fields_to_its_mount()
  local odd = self:write('a,target=x"y/file', ""):match("^(.*)/")
  self:succeeds(on_docker(("read = { %q }"):format(odd)), "")
  local quoted = odd:gsub('"', '""')
  local mount = '--mount=type=bind,"source=%s","target=%s",readonly'
  lu.assertTableContains(self:argv("run"), mount:format(quoted, quoted))
end

function suite:test_a_path_that_the_engine_would_respell_is_an_error()
  local policy = on_docker('hide = { "*.pem" }', "", "workspace")
  for _, name in ipairs({ "caf\xe9.pem", "a\r\nb.pem" }) do
    local path = self:write(name, "")
    lu.assertStrContains(self:run(policy, "true").message, "cannot mount")
    lu.assertEquals(self:argv("run"), {})
    os.remove(path)
  end
  self:write("café\n.pem", "")
  self:succeeds(policy, "true")
end

-- The options that mount the host's files, or say something of labels.
function suite:labelling(sandbox, options)
  self:succeeds(on_docker(sandbox), "", options)
  local found = {}
  for _, word in ipairs(self:argv("run")) do
    found[#found + 1] = word:match("^%-%-volume.*")
      or word:match("^%-%-mount")
      or word:match("label.*")
  end
  return table.concat(found, " ")
end

function suite:test_under_selinux_only_a_project_is_relabelled()
  local volume = ("--volume=%s:%s:"):format(self.workspace, self.workspace)
  lu.skipIf(self:exists("/sys/fs/selinux/enforce"), "this machine has SELinux")
  lu.assertEquals(self:labelling('write = { "." }'), "--mount")
  pretend_selinux(self)
  lu.assertEquals(self:labelling(), "")
  lu.assertEquals(self:labelling('write = { "." }'), volume .. "rw,z")
  lu.assertEquals(self:labelling('read = { "." }'), volume .. "ro,z")

  local beyond = ('write = { ".", %q }'):format(self.outside)
  lu.assertEquals(self:labelling(beyond), "label=disable --mount --mount")
  for folder, expected in pairs({
    ["~/project"] = "%-%-volume=.*:ro,z",
    ["~/.config/tool"] = "label=disable %-%-mount",
    ["a:b"] = "label=disable %-%-mount",
  }) do
    self:write(folder .. "/file", "")
    lu.assertStrMatches(self:labelling('read = { "." }', { cwd = self:path(folder) }), expected)
  end

  local own = 'write = { "." }, extra_args = { "--security-opt", "label=type:own_t" }'
  lu.assertEquals(self:labelling(own), "--mount label=type:own_t")
end

-- A daemon that prints each container that it is asked to create, and creates none.
local DAEMON = [[
import http.server, socketserver
class Handler(http.server.BaseHTTPRequestHandler):
    def refuse(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if "/containers/create" in self.path:
            print(body.decode(), flush=True)
        self.send_response(200 if self.path.endswith("/_ping") else 500)
        self.send_header("API-Version", "1.44")
        self.end_headers()
    do_HEAD = do_GET = do_POST = do_DELETE = refuse
server = socketserver.UnixStreamServer(%q, Handler)
Handler.log_message = lambda *_: None
print("listening", flush=True)
server.serve_forever()]]

function suite:test_dockers_own_client_reads_the_command_line_as_it_is_meant()
  self.env.PATH = os.getenv("PATH")
  self:needs("docker")
  self:needs("python3")
  local socket = self.root .. "/daemon"
  self.env.DOCKER_HOST = "unix://" .. socket
  lu.skipIf(not self:sh("docker --version"):find("^Docker"), "this docker is another engine")
  local daemon = self:spawn({ "python3", "-c", DAEMON:format(socket) })
  local function printed(pattern)
    scene.eventually("the daemon prints " .. pattern, function()
      return daemon.stdout:text():find(pattern)
    end)
    return daemon.stdout:text():match(pattern)
  end
  printed("listening")
  local odd = self:write('a, target="x":é\n=y/file', ""):match("^(.*)/")
  local policy = on_docker(("read = { %q }"):format(odd), "limits = { open_files = 9 }")
  local result = self:run(policy, "", { flags = { "--env", [[ODD= "a b" #c ]] } })
  lu.assertStrContains(result.message, "docker could not run the container")

  local config = lx.json.decode(printed("\n({.*})\n"))
  lu.assertTableContains(config.Env, [[ODD= "a b" #c ]])
  local function assert_has(actual, expected)
    for field, value in pairs(expected) do
      lu.assertEquals(actual[field], value, field)
    end
  end
  assert_has(config, { Entrypoint = { "" }, Cmd = { "python3", "-" }, User = "65534:65534" })
  assert_has(config.HostConfig, {
    Mounts = { { Type = "bind", Source = odd, Target = odd, ReadOnly = true } },
    Tmpfs = { ["/tmp"] = "rw,exec,nosuid,nodev,mode=1777,size=67108864" },
    NetworkMode = "none",
    CapDrop = { "ALL" },
    ReadonlyRootfs = true,
    SecurityOpt = { "no-new-privileges" },
    Memory = 256 << 20,
    MemorySwap = 256 << 20,
    NanoCpus = 1000000000,
    PidsLimit = 128,
    Ulimits = { { Name = "nofile", Soft = 9, Hard = 9 } },
  })
end

function suite:test_what_the_engine_cannot_honour_is_an_error()
  for setting, complaint in pairs({
    ['network = { allow = { "example.com" } }'] = "allow-list",
    ['syscalls = { deny = { "chmod" } }'] = "system calls",
    ['extra_args = { "--name=mine" }'] = "cannot have --name",
    ['extra_args = { "--name", "mine" }'] = "cannot have --name",
    ['write = { "/" }'] = "sandbox.write",
    ['write = { "." }, transaction = true'] = "transaction",
  }) do
    local result = self:run(on_docker(setting), "")
    lu.assertEquals(result.status, "error", setting)
    lu.assertStrContains(result.message, complaint)
    lu.assertEquals(self:argv("run"), {})
  end
end

function suite:test_what_it_honours_in_part_is_degraded()
  for setting, what in pairs({
    ['syscalls = { deny = { "chmod" } }, on_unavailable = "warn"'] = "syscalls",
    ['syscalls = { allow = { "mount" } }'] = "syscalls",
    ['loopback = "shared"'] = "loopback",
    ['tmp = "workspace"'] = "tmp_size",
    ['read = { "." }'] = "sockets",
  }) do
    lu.assertEquals(select(2, self:succeeds(on_docker(setting), "")).sandbox.degraded, { what })
  end
end

function suite:test_limits_that_the_engine_drops_are_degraded()
  self:record({}, { Memory = 0, NanoCpus = 1, PidsLimit = 1 })
  lu.assertEquals(select(2, self:succeeds(on_docker(), "")).sandbox.degraded, { "limits" })
end

function suite:test_limits_that_could_not_be_inspected_are_degraded()
  local _, removed = self:succeeds(on_docker(), "", { env = { ON_INSPECT = "exit 1" } })
  lu.assertEquals(removed.sandbox.degraded, { "limits" })
  local late = self:run(on_docker("", "timeout = 0.2"), "", { env = { ON_RUN = "exec sleep 99" } })
  lu.assertEquals({ late.status, late.sandbox.degraded }, { "timeout", { "limits" } })
  lu.assertNil(late.exit_code or late.signal)
end

function suite:test_the_commands_125_is_not_the_engines()
  local options = { env = { ON_RUN = "echo 'docker: no such image' >&2; exit 125" } }
  self:record({ ExitCode = 125 })
  lu.assertEquals(self:fails(125, on_docker(), "", options).exit_code, 125)
  self:record({ StartedAt = "0001-01-01T00:00:00Z" })
  local result = self:run(on_docker(), "", options)
  lu.assertEquals({ result.status, result.exit_code }, { "error" })
  lu.assertStrContains(result.message, "docker: no such image")
  self:assert_removed()
end

function suite:test_a_container_that_removes_itself_may_still_fail()
  local options = { env = { ON_RUN = "exit 3", ON_INSPECT = "exit 1" } }
  for _, setting in ipairs({ 'extra_args = { "--rm" }', 'extra_args = { "--rm=true" }' }) do
    lu.assertEquals(self:fails(3, on_docker(setting), "", options).exit_code, 3)
  end
end

function suite:test_a_daemon_that_does_not_answer_is_an_error()
  local env = { ON_RUN = "echo 'no daemon' >&2; exit 1", ON_INSPECT = "exit 1", ON_RM = "exit 1" }
  local result = self:run(on_docker(), "", { env = env })
  lu.assertEquals({ result.status, result.hints }, { "error", {} })
  lu.assertStrContains(result.message, "docker could not run the container: no daemon")
end

function suite:test_a_client_that_leaves_a_running_container_is_an_error()
  self:record({ Running = true })
  lu.assertStrContains(self:run(on_docker(), "").message, "lost hold of the container")
  self:assert_removed()
end

function suite:test_a_missing_engine_is_not_a_missing_program()
  local result = self:run(on_docker(), { "true" }, { env = { PATH = self.outside } })
  lu.assertEquals({ result.status, result.exit_status }, { "error", 125 })
  lu.assertStrContains(result.message, "docker, which is not in luaexec's PATH")
end

function suite:test_an_image_without_an_engine_is_warned_of()
  local _, result = self:succeeds('{ sandbox = { image = "node:22" } }', "true")
  lu.assertStrContains(result.hints[1], "no container is used")
end

function suite:test_a_path_of_the_image_is_not_blamed_on_the_policy()
  self:record({ ExitCode = 1 })
  local function hints_for(path)
    local complaint = ("echo 'cat: %s: No such file or directory' >&2; exit 1"):format(path)
    return self:fails(
      "No such file or directory",
      on_docker(),
      "",
      { env = { ON_RUN = complaint } }
    ).hints
  end
  lu.assertEquals(hints_for("/usr/share/absent"), {})
  lu.assertStrContains(hints_for("/srv/absent")[1], "sandbox.read")
end

function suite:test_a_kill_for_memory_is_named()
  self:record({ ExitCode = 137, OOMKilled = true })
  lu.assertEquals(
    self:fails(137, on_docker(), "", { env = { ON_RUN = "exit 137" } }).limit,
    "memory"
  )
end

function suite:test_a_container_that_cannot_be_removed_is_reported()
  local _, result = self:succeeds(on_docker(), "", { env = { ON_RM = "exit 1" } })
  lu.assertStrContains(result.hints[1], "docker rm --force --volumes " .. self:name())
  lu.assertEquals(select(2, self:succeeds(on_docker(), "")).hints, {})
end

function suite:test_the_deadline_removes_the_container_while_luaexec_is_stopped()
  local policy = self:policy(on_docker("", "timeout = 2, grace = 0"))
  local script = 'ON_RUN="kill -STOP $$; exec sleep 99" exec "$0" "$1" -c ""'
  local running = self:spawn({ "sh", "-c", script, scene.program, policy })
  scene.eventually("the container is removed", function()
    return self:argv("rm")[4]
  end)
  running.process:signal(18) -- SIGCONT
  lu.assertEquals(running.wait().exit_code, 124)
  self:assert_removed()
end

return suite
