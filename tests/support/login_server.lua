-- Starts login_server.py for a test, with a certificate that the scene's luaexec trusts.
local lx = require "luaexec"
local web_server = require "support.web_server"

local login_server = {}

-- In two halves, so that a search for it from inside a sandbox does not find this file.
login_server.SECRET = "ghp_" .. "Zq7w3RealValue9x" .. "K2mN8pL4vB6tY1cD5fG0"

local CERTIFY = [[
key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
openssl req -x509 $key -subj /CN=root -addext keyUsage=critical,keyCertSign \
  -out root.pem -keyout root.key
openssl req -x509 $key -subj /CN=server -CA root.pem -CAkey root.key \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:localhost,DNS:*.example.test,IP:127.0.0.1" \
  -out server.pem -keyout server.key]]

-- Makes a root that SSL_CERT_FILE names for the rest of the test. Returns a certificate and a key
-- for localhost, 127.0.0.1 and *.example.test.
function login_server.identity(scene)
  if not scene:exists(scene.root .. "/server.pem") then
    scene:needs("openssl")
    scene:sh(CERTIFY, { cwd = scene.root })
    scene.env.SSL_CERT_FILE = scene.root .. "/root.pem"
  end
  return scene.root .. "/server.pem", scene.root .. "/server.key"
end

-- Serves the scene's outside folder until the test ends. `options` may have another `secret`, and
-- `is_plain` for no TLS. The server's seen() lists each request's method, path, host and login.
function login_server.start(scene, options)
  scene:needs("/usr/bin/python3")
  options = options or {}
  local wanted = { folder = scene.outside, script = "login_server.py" }
  wanted.secret = options.secret or login_server.SECRET
  if not options.is_plain then
    wanted.certificate, wanted.key = login_server.identity(scene)
  end
  local server = web_server.start(wanted)
  scene:defer(function()
    server:close()
  end)
  function server.seen()
    local requests = {}
    for line in server:requests():gmatch("[^\n]+") do
      requests[#requests + 1] = lx.json.decode(line)
    end
    return requests
  end
  return server
end

return login_server
