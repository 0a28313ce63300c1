-- A scene for the tests of credentials, whose luaexec has the secret in $TOKEN.
local login_server = require "support.login_server"
local lu = require "luaunit"
local scene = require "support.scene"

local lending = {}

local POLICY = [[{ timeout = "2m", capture = { redact = false }, credentials = { { %s } },
  sandbox = { write = { "." }, network = { allow = { "localhost", "127.0.0.1" } } }, %s }]]

-- Nothing is redacted, so that output shows what the command really got.
function lending.policy(credential, more)
  return POLICY:format(credential or 'env = "TOKEN", hosts = { "localhost" }', more or "")
end

function lending.suite()
  local suite = scene.suite()

  function suite:server(options)
    self:needs_loopback()
    self:needs("curl")
    self.env.TOKEN = login_server.SECRET
    self:write(self.outside .. "/page", "hello")
    return login_server.start(self, options)
  end

  -- A command that fails if it finds the secret.
  function suite:search()
    local script =
      self:write(self.root .. "/search.py", self:read(scene.source .. "/tests/support/search.py"))
    local line = '/usr/bin/python3 -I %s %s %s "${TMPDIR:-/tmp}" "$(dirname "${SSL_CERT_FILE:-.}")"'
    return line:format(script, login_server.SECRET:reverse(), self.root)
  end

  -- Runs a command that has to succeed, and to leave the secret nowhere. Returns its output.
  function suite:lends(command, policy)
    local line = ("set -e\n%s\n%s"):format(command, self:search())
    local stdout, result = self:succeeds(policy or lending.policy(), line)
    lu.assertNotStrContains(stdout .. result.stderr, login_server.SECRET)
    return stdout, result
  end

  return suite
end

-- For each request that a server has seen, whether it had the real value.
function lending.logins(server)
  local logins = {}
  for index, request in ipairs(server.seen()) do
    logins[index] = request.login == login_server.SECRET
  end
  return logins
end

return lending
