-- A real sshd on loopback, with keys made for one test.
local lu = require "luaunit"
local scene = require "support.scene"

local SSHD, PYTHON = "/usr/sbin/sshd", "/usr/bin/python3"

local SERVER = [[
ListenAddress 127.0.0.1:@PORT@
HostKey @FOLDER@/host
AuthorizedKeysFile @FOLDER@/user.pub
AuthenticationMethods publickey
PermitRootLogin prohibit-password
PidFile none
StrictModes no
UsePAM no
@MORE@
SetEnv HOME=@HOME@
]]

local CLIENT = [[
Host box
HostName 127.0.0.1
Port @PORT@
HostKeyAlias box
IdentityFile @FOLDER@/user
IdentitiesOnly yes
UserKnownHostsFile @FOLDER@/known
BatchMode yes
]]

local FREE_PORT = [[
import socket
with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], end="")
]]

-- As root, sshd needs /run/sshd, which its service would make. It gets a /run of its own instead.
local START = [[
[ "$(id -u)" = 0 ] && [ ! -d /run/sshd ] || exec "$@"
exec unshare -m sh -ec 'mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; exec "$@"' sh "$@"
]]

-- Starts it until the test ends, and returns the launcher that reaches it. `more` is settings.
return function(self, more)
  for _, program in ipairs({ SSHD, "ssh", PYTHON }) do
    self:needs(program)
  end
  local is_powerless_root = scene.engine ~= "namespaces" and self:sh("id -u") == "0\n"
  lu.skipIf(is_powerless_root, "as root, sshd needs capabilities that this test bed lacks")
  local values = { FOLDER = self.outside, HOME = self.home, MORE = more or "" }
  values.PORT = self:spawn({ PYTHON, "-c", FREE_PORT }).wait().stdout
  self:sh(
    [[
    for key in host user; do ssh-keygen -q -t ed25519 -N "" -f $key; done
    echo "box $(cat host.pub)" > known]],
    { cwd = self.outside }
  )
  local server = self:write(self.outside .. "/sshd_config", (SERVER:gsub("@(%u+)@", values)))
  local client = self:write(self.outside .. "/ssh_config", (CLIENT:gsub("@(%u+)@", values)))
  local running = self:spawn({ "sh", "-c", START, "sh", SSHD, "-D", "-e", "-f", server })
  scene.eventually("sshd speaks", function()
    return running.stderr:text():find("\n")
  end)
  lu.assertStrContains(running.stderr:text(), "Server listening")
  return { "ssh", "-F", client, "box" }, running.process
end
