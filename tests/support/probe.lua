-- Tiny Python programs that try one thing, and servers for them to try it on.
local scene = require "support.scene"

local probe = {}

probe.landlock_abi = require("luaexec.core").landlock_abi()

local IMPORTS = [[
import ctypes, errno, fcntl, os, resource, signal, socket, termios, time
libc = ctypes.CDLL(None, use_errno=True)
]]

-- x86-64, then arm64.
local NUMBERS = {
  io_uring_setup = "425, 425",
  clone3 = "435, 435",
  add_key = "248, 217",
  keyctl = "250, 219",
  quotactl_fd = "443, 443",
  bpf = "321, 280",
  mount = "165, 40",
}

function probe.python(code)
  return { "python3", "-c", IMPORTS .. code }
end

-- Prints the errno of a call with null arguments. bpf gets a command that does not exist.
function probe.system_call(name)
  return probe.python(
    ([[
libc.syscall((%s)[os.uname().machine != "x86_64"], %d, 0, 0, 0, 0)
print(errno.errorcode.get(ctypes.get_errno()), end="")]]):format(
      NUMBERS[name],
      name == "bpf" and 9999 or 0
    )
  )
end

-- An address is Python source.
function probe.connect(family, address)
  return probe.python(("socket.socket(socket.%s).connect(%s)"):format(family, address))
end

-- Listens until the test ends, and returns the port if there is one.
function probe.listen(self, family, address)
  self:needs("python3")
  local running = self:spawn(probe.python(([[
server = socket.socket(socket.%s)
server.bind(%s)
server.listen(64)
print("at", server.getsockname()[1], flush=True)
time.sleep(120)]]):format(family, address)))
  scene.eventually("listening", function()
    return running.stdout:text():find("\n")
  end)
  return running.stdout:text():match("%d+")
end

return probe
