-- Starts provider.py for a test.
local scene = require "support.scene"

local provider = {}

local CERTIFY = [[
key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
names=DNS:*.anthropic.com,DNS:*.claude.com,DNS:*.openai.com,DNS:chatgpt.com,DNS:*.googleapis.com
openssl req -x509 $key -subj /CN=root -addext keyUsage=keyCertSign -out root.pem -keyout root.key
openssl req -x509 $key -subj /CN=server -CA root.pem -CAkey root.key \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=$names" -out server.pem -keyout server.key]]

function provider.token(kind, generation)
  return ("made-up-%s-%d"):format(kind, generation)
    .. ("Zq7w3Real9x" .. "K2mN8pL4v"):rep(1 + generation)
end

-- Returns its URL, and a function that gives its log. It can be luaexec's proxy too.
function provider.start(self, is_proxy)
  self:needs("/usr/bin/python3")
  local argv = { "/usr/bin/python3", "-I", scene.source .. "/tests/support/provider.py" }
  if is_proxy then
    self:sh(CERTIFY, { cwd = self.root })
    argv[4], argv[5] = self.root .. "/server.pem", self.root .. "/server.key"
  end
  local server = self:spawn(argv)
  scene.eventually("the provider listens", function()
    return server.stdout:text():find("\n")
  end)
  local url = "http://127.0.0.1:" .. server.stdout:text():match("%d+")
  if is_proxy then
    self.env.https_proxy, self.env.SSL_CERT_FILE = url, self.root .. "/root.pem"
  end
  return url, function()
    return server.stdout:text()
  end
end

return provider
