-- The clients' launcher, over a real sshd.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local start_sshd = require "support.sshd"

local suite = scene.suite()

-- Each runs a line and prints its output, or why there is none.
local PROGRAMS = {
  python = {
    hosts.python,
    "-c",
    [[
import json, sys, luaexec
policy, how, line = json.loads(sys.argv[1])
try:
    with luaexec.Client(policy, **how) as client:
        print(client.run(line)["stdout"], end="")
except luaexec.ServerGone as error:
    print("gone:", error)
]],
  },
  node = {
    "node",
    "--input-type=module",
    "-e",
    ([[
import { open } from "%s/src/clients/node/client.js";
const [policy, how, line] = JSON.parse(process.argv[1]);
try {
  const client = await open(policy, how);
  process.stdout.write((await client.run(line)).stdout);
  await client.close();
} catch (error) {
  console.log(error.name === "ServerGone" ? "gone:" : "other:", error.message);
}
]]):format(scene.source),
  },
}

local function start(self, language, launcher, line)
  local argv = table.move(PROGRAMS[language], 1, 4, 1, {})
  self:needs(argv[1])
  local policy = self:write("it's a $policy.lua", "return { timeout = false }")
  local how = { launcher = launcher, program = scene.program, options = { "--env", "A=a  'b' $c" } }
  argv[#argv + 1] = lx.json.encode({ policy, how, line })
  return self:spawn(argv, { env = hosts.client_env() })
end

local function start_sleeper(self, language, launcher)
  local marker = scene.marker()
  local host = start(self, language, launcher, "sleep " .. marker)
  scene.await_sleepers(marker, 1)
  return host, marker
end

for language in pairs(PROGRAMS) do
  local prefix = "test_" .. language

  suite[prefix .. "_runs_the_server_over_ssh_with_its_words_intact"] = function(self)
    local host = start(self, language, (start_sshd(self)), 'echo "${SSH_CLIENT%% *} $A"')
    lu.assertEquals(host.wait().stdout, "127.0.0.1 a  'b' $c\n")
  end

  suite[prefix .. "_reports_what_ssh_says_when_it_cannot_log_in"] = function(self)
    local launcher = start_sshd(self)
    self:sh("rm user user.pub", { cwd = self.outside })
    local said = start(self, language, launcher, "true").wait().stdout
    lu.assertStrMatches(said, "gone: the luaexec server exited with 255: .*Permission denied.*")
  end

  suite[prefix .. "_fails_a_pending_call_when_the_far_side_dies"] = function(self)
    local launcher, sshd = start_sshd(self)
    local host = start_sleeper(self, language, launcher)
    sshd:close()
    lu.assertStrContains(host.wait().stdout, "gone: the luaexec server exited with 255")
  end

  suite[prefix .. "_leaves_no_remote_command_when_the_host_is_killed"] = function(self)
    local host, marker = start_sleeper(self, language, (start_sshd(self)))
    host.process:close()
    scene.await_sleepers(marker, 0)
  end
end

-- A stopped ssh is a network that has gone silent: its socket stays open, and nothing answers.
function suite:test_an_sshd_that_probes_its_clients_ends_the_commands_of_a_silent_one()
  lu.skipIf(not scene.scale(false, true), "only tests/full waits for sshd to give up")
  local launcher = start_sshd(self, "ClientAliveInterval 2\nClientAliveCountMax 2")
  local noting = self:write(self.outside .. "/ssh", '#!/bin/sh\necho $$ >pid; exec ssh "$@"')
  self:sh("chmod +x ../outside/ssh")
  launcher[1] = noting
  local _, marker = start_sleeper(self, "python", launcher)
  self:sh("kill -STOP $(cat pid)")
  scene.await_sleepers(marker, 0)
end

return suite
