-- Under `agent`, real clients log in with tokens that they cannot see, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"

local text = require "luaexec.base.text"

local suite = scene.suite()

local APPROVED = { flags = { "--approve" } }
local PYTHON, SUPPORT = "/usr/bin/python3", scene.source .. "/tests/support/"
local TOKEN = "made-up-7f3a9c1e5b2d4680"

-- It counts, since the output is redacted.
local SEARCH = [[
; { env; cat /proc/*/environ /proc/*/cmdline; git config -l; grep -rhs '' "$HOME/" . "${TMPDIR:-/tmp}"; } 2>&1 |
  grep -ac 'made-u[p]-7f3a' | sed 's/^/found /']]

local CERTIFICATE = [[
new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
$new -subj /CN=root -addext keyUsage=keyCertSign -keyout root.key -out root.pem 2>&1
$new -subj /CN=forge -CA root.pem -CAkey root.key -addext basicConstraints=CA:FALSE \
  -addext subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:forge.test -keyout forge.key -out forge.pem 2>&1
mkdir -p served]]

-- Starts a server that wants the token, and returns its address.
function suite:forge(scheme)
  scheme = scheme or "https"
  self:needs(PYTHON)
  self:needs_loopback()
  self:sh("test -e root.pem && exit\n" .. CERTIFICATE, { cwd = self.outside })
  local served, root = self.outside .. "/served", self.outside .. "/root.pem"
  local server = self:spawn(
    { PYTHON, SUPPORT .. "forge.py", scheme },
    { cwd = served, stdin = TOKEN }
  )
  scene.eventually("the server listens", function()
    return server.stdout:text():find("\n")
  end)
  self.server, self.place = server, "127.0.0.1:" .. server.stdout:text():match("%d+")
  for name in
    ("SSL_CERT_FILE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO"):gmatch("%S+")
  do
    self.env[name] = root
  end
  return scheme .. "://" .. self.place
end

function suite:know_the_forge()
  local names = self:write(self.outside .. "/hosts", "127.0.0.1 localhost forge.test\n")
  local script = 'mount --bind "$0" /etc/hosts && exec "$@"'
  self.launcher = { "unshare", "-Urm", "sh", "-c", script, names }
end

function suite:registry()
  local address = self:forge()
  self:sh(("%s %sregistry.py ../outside/served %s"):format(PYTHON, SUPPORT, address))
  return address
end

function suite:remote()
  local address = self:forge() .. "/git/app.git"
  self:sh([[
    git init -q --bare -b main ../outside/served/git/app.git
    git init -q --bare ../outside/served/git/other.git
    git init -q -b main . && git commit -q --allow-empty -m first
    git remote add origin ]] .. address)
  return address
end

function suite:store_login()
  self:write("~/.git-credentials", ("https://me:%s@%s\n"):format(TOKEN, self.place))
  self:sh("git config --global credential.helper store")
end

function suite:served(request)
  return self.server.stdout:text():find("\n" .. request, 1, true) ~= nil
end

-- The line has to work, with the token nowhere in the sandbox. Where homes are open it is found.
function suite:logs_in(line)
  local said = self:succeeds("agent", "set -e; " .. line .. "; set +e" .. SEARCH, APPROVED)
  lu.assertStrContains(said, "found 0\n")
  lu.assertNotStrContains(self:succeeds(scene.OPEN_HOME, ":" .. SEARCH), "found 0\n")
  return said
end

function suite:test_npm_installs_from_a_private_registry_and_its_scripts_cannot_publish()
  self:needs("npm")
  local address = self:registry()
  self:write("package.json", "{}")
  self.env = { PATH = self.env.PATH, HOME = self.home } -- only npm's settings name the authority
  local settings = "registry=%s/npm/\naudit=false\ncafile=%s/root.pem\n"
  self:write("~/.npmrc", settings:format(address, self.outside))
  self:fails("E401", "agent", "npm install new", APPROVED)
  self:sh(("echo '//%s/npm/:_authToken=%s' >> ~/.npmrc"):format(self.place, TOKEN))
  local tries = ("curl -so /dev/null -w '%%{http_code} ' %s/npm/old %s/pypi/; "):format(
    address,
    address
  )
  tries = tries:gsub("/dev/null", "%0 -o %0")
    .. ("curl -so /dev/null -w '%%{http_code} ' -X PUT %s/npm/old"):format(address)
  lu.assertStrContains(
    self:logs_in("npm install -s new; node -e 'require(\"new\")'; " .. tries),
    "new\n200 401 403 "
  )
  lu.assertFalse(self:served("PUT"))
  local named = "false && npm i publish; curl -so /dev/null -w '%%{http_code}' -X PUT %s/npm/old"
  lu.assertEquals(self:succeeds("agent", named:format(address), APPROVED), "403")
  self:write(self.outside .. "/served/projects/7/a.tgz", "elsewhere")
  local fetch = "false && npm ci; curl -fsS %s/projects/7/a.tgz"
  lu.assertEquals(self:succeeds("agent", fetch:format(address), APPROVED), "elsewhere")
  self:write("package.json", '{ "name": "mine", "version": "1.0.0" }')
  self:succeeds("agent", "npm publish", APPROVED)
  lu.assertTrue(self:served("PUT /npm/mine"))
end

function suite:test_a_registry_on_localhost_needs_no_tls()
  self:needs("npm")
  local address = self:forge("http"):gsub("127.0.0.1", "localhost")
  self:sh(("%s %sregistry.py ../outside/served %s"):format(PYTHON, SUPPORT, address))
  self:write("package.json", "{}")
  self:write(
    "~/.npmrc",
    ("audit=false\nregistry=%s/npm/\n%s/:_authToken=%s\n"):format(address, address:sub(6), TOKEN)
  )
  self:logs_in("npm install -s new")
end

function suite:test_only_a_name_that_the_user_configured_leads_to_an_internal_address()
  self:needs_namespaces()
  local address = self:forge("http"):gsub("127.0.0.1", "forge.test") .. "/git/app.git"
  self:sh("git init -q --bare ../outside/served/git/app.git; git init -q .")
  self:write("~/.netrc", "machine forge.test login me password " .. TOKEN)
  self:know_the_forge()
  self:fails("403", "agent", "git ls-remote " .. address, APPROVED)
  self:sh("git remote add origin " .. address)
  local result = self:fails("could not read Username", "agent", "git ls-remote", APPROVED)
  lu.assertStrContains(table.concat(result.hints), "did not use TLS")
end

function suite:test_pip_logs_in_by_its_address_or_by_netrc()
  local address, install =
    self:registry(), PYTHON .. " -m pip install -q --no-cache-dir --target lib "
  local config = "[global]\nindex-url = %s/pypi/\n"
  self:write("~/.config/pip/pip.conf", config:format(address:gsub("//", "//me:" .. TOKEN .. "@")))
  self:logs_in(install .. "old")
  self:write("~/.config/pip/pip.conf", config:format(address))
  self:fails("No matching distribution", "agent", install .. "--no-input new", APPROVED)
  self:write(
    "~/.netrc",
    "# mine\nmachine a.test password other\nmachine 127.0.0.1\n login me\n password " .. TOKEN
  )
  self:logs_in(install .. "new")
  lu.assertTrue(self:exists("lib/old.py") and self:exists("lib/new.py"))
end

function suite:test_cargo_gets_a_stand_in_for_the_token_of_its_registry()
  local rust = (os.getenv("LUAEXEC_TOOLS") or scene.source .. "/build/tools") .. "/rust/bin"
  lu.skipIf(not self:exists(rust), "a recent cargo is not installed; .ci/tools --all installs it")
  self.env.PATH = rust .. ":" .. self.env.PATH
  local address = self:registry()
  self:write(
    self.outside .. "/served/cargo/index/config.json",
    ('{"dl":"%s/cargo","auth-required":true}'):format(address)
  )
  local config =
    '[registries.own-crates]\nindex = "sparse+%s/cargo/index/"\ncredential-provider = "cargo:token"\n'
  self:write("~/.cargo/config.toml", config:format(address))
  self:write("~/.cargo/credentials.toml", ('[registries.own-crates]\ntoken = "%s"\n'):format(TOKEN))
  self:write("src/lib.rs", "")
  self:write(
    "Cargo.toml",
    '[package]\nname = "a"\nversion = "1.0.0"\n[dependencies]\nnew = { version = "1", registry = "own-crates" }\n'
  )
  self:logs_in("cargo fetch -q")
  lu.assertTrue(self:served("GET /cargo/new/1.0.0/download"))
end

-- curl stands in for the tool, which only has to be on the line.
function suite:test_a_login_is_read_in_each_way_that_its_tool_allows()
  self:needs("curl")
  local address = self:forge()
  self:write(self.outside .. "/served/page", "hello")
  self:write("~/.config/pip/pip.conf", "[global]\nindex-url = " .. address)
  local index = 'index = "sparse+' .. address .. '/"'
  for _, case in ipairs({
    { "npm ci", ".npmrc", 'registry=https://PLACE\r\n"//PLACE/:_authToken" = "TOKEN" \r\n' },
    {
      "pip install a",
      ".netrc",
      'machine a password "b c"\nmachine 127.0.0.1 login me password "TOKEN"',
    },
    {
      "pip install a",
      ".netrc",
      "machine a password #b\nmachine 127.0.0.1 login me password TOKEN",
    },
    {
      "pip install a",
      ".netrc",
      "macdef init\ncd a b\n\nmachine 127.0.0.1 # c\nlogin me password TOKEN",
    },
    {
      "cargo fetch",
      ".cargo/config.toml",
      "[registries]\nown = { " .. index .. ", token = 'TOKEN' }",
    },
    {
      "cargo fetch",
      ".cargo/config",
      'registries."own".' .. index .. '\nregistries.own.token = "Bearer TOKEN"',
    },
  }) do
    local file =
      self:write("~/" .. case[2], (case[3]:gsub("%u+", { PLACE = self.place, TOKEN = TOKEN })))
    local line = 'false && %s; curl -fsS -H "Authorization: $CARGO_REGISTRIES_OWN_TOKEN" %s/page'
    lu.assertEquals(self:succeeds("agent", line:format(case[1], address), APPROVED), "hello")
    os.remove(file)
  end
end

function suite:test_registries_on_one_host_each_get_their_own_login()
  self:needs("curl")
  local address = self:forge()
  for _, path in ipairs({ "one/files/a", "npm/a", "two/files/a" }) do
    self:write(self.outside .. "/served/" .. path, "")
  end
  local indexes =
    "[global]\nindex-url = https://me:%s@%s/one/simple\nextra-index-url = https://me:outdated@%s/two/simple"
  self:write("~/.config/pip/pip.conf", indexes:format(TOKEN, self.place, self.place))
  self:write(
    "~/.npmrc",
    ("registry=%s/npm/\n//%s/npm/:_authToken=%s"):format(address, self.place, TOKEN)
  )
  local line = "false && pip install a && npm ci; curl -sw '%{http_code} ' "
    .. address
    .. "/{one/files,npm,two/files}/a"
  lu.assertEquals(self:succeeds("agent", line, APPROVED), "200 200 401 ")
end

-- `npm pack` downloads, and no rule asks about it.
function suite:test_one_grant_lets_a_build_download_from_the_private_registry()
  self:needs("npm")
  self:needs_namespaces()
  local address = self:forge():gsub("127.0.0.1", "forge.test")
  self:sh(("%s %sregistry.py ../outside/served %s"):format(PYTHON, SUPPORT, address))
  self:write(
    "~/.npmrc",
    ("registry=%s/npm/\n%s/:_authToken=%s\n"):format(address, address:sub(7), TOKEN)
  )
  self:know_the_forge()
  local grant = "connect:" .. address:sub(9)
  local by_name = self:policy('{ extends = "agent", sandbox = { hide = { "/etc/hosts" } } }')
  local line = text.command_line(self:launched({ scene.program, by_name, "npm pack new" }))
  local running = self:on_terminal(line .. '; echo "ended $?"')
  running.expect("with your login")
  running.expect("[y/N]")
  running.type("y\n")
  running.expect(
    "too late for your login there; a grant from the start would allow it, as would --grant "
      .. grant
  )
  running.expect("ended 1")

  self:write("put.sh", "curl -so /dev/null -w 'put %{http_code}' -X PUT " .. address .. "/npm/old")
  local build = "npx -y -p old true; sh put.sh" .. SEARCH
  line = text.command_line(self:launched({ scene.program, by_name, build }))
  for _, answer in ipairs({ "n", "y" }) do
    running = self:on_terminal("export npm_config_fetch_retries=0; " .. line .. '; echo "ended $?"')
    running.expect("and download from it with your login")
    running.expect("[y/N]")
    running.type(answer .. "\n")
    running.expect(answer == "y" and "put 403found 0" or "put 000found 0")
    running.expect("ended")
    lu.assertEquals(self:served("GET /npm/old"), answer == "y")
  end

  local asked = self:run("agent", "npm pack new", { flags = { "--grant", grant } })
  lu.assertStrContains(asked.message, "with your login")
  local granted = { flags = { "--approve", "--grant", grant } }
  local put = "; curl -so /dev/null -w '%{http_code} ' -X PUT " .. address .. "/npm/old"
  local said = self:succeeds("agent", "npm pack -s new" .. put .. SEARCH, granted)
  lu.assertEquals(said, "new-1.0.0.tgz\n403 found 0\n")
  self:fails("403", "agent", "curl -fsS " .. address .. "/npm/old", granted)
  self:fails("403", "workspace", "npm pack --fetch-retries 0 old", granted)
end

function suite:test_git_pushes_with_the_login_of_its_helper()
  local address = self:remote()
  self:fails("could not read Username", "agent", "git push origin main", APPROVED)
  self:store_login()
  self:write(
    "push.sh",
    "exec $(git --exec-path)/git-remote-https origin <<END\nlist for-push\npush main:x\n\nEND"
  )
  self:fails("403", "agent", "git fetch && sh push.sh", APPROVED)
  lu.assertFalse(self:served("POST"))
  self:logs_in("git push -q origin main")
  lu.assertEquals(self:sh("git -C ../outside/served/git/app.git branch"), "* main\n")
  self:write("other.sh", "git ls-remote " .. address:gsub("app", "other"))
  self:fails("could not read Username", "agent", "git fetch && sh other.sh", APPROVED)
  self:succeeds("agent", "git clone " .. address .. " copy", APPROVED)
  local both = ("git ls-remote %s; git push origin main:second"):format(address:gsub("%.git$", ""))
  self:succeeds("agent", both, APPROVED)
end

function suite:test_git_logs_in_by_a_token_in_its_config()
  self:remote()
  local setting = "git config --global url.https://me:%s@%s/.insteadOf https://%s/"
  self:sh(setting:format(TOKEN, self.place, self.place))
  self:logs_in("git push -q origin main")
end

function suite:test_the_helper_of_a_repository_does_not_run_outside()
  self:remote()
  self:sh(("git config credential.helper '!echo >%s/ran; :'"):format(self.outside))
  self:store_login()
  self:succeeds("agent", "git push origin main", APPROVED)
  lu.assertFalse(self:exists(self.outside .. "/ran"))
  self:sh("git config --global --unset credential.helper; git fetch || :")
  lu.assertTrue(self:exists(self.outside .. "/ran"))
end

function suite:test_gh_uses_the_login_of_the_user()
  self:needs("gh")
  self:forge()
  self:write(
    "~/.config/gh/hosts.yml",
    ("%s:\n    user: me\n    oauth_token: %s\n"):format(self.place, TOKEN)
  )
  lu.assertStrContains(self:logs_in("gh api user --jq .login"), "me\n")
  lu.assertTrue(self:served("GET /api/v3/user"))
end

function suite:test_an_approval_opens_only_what_its_question_named()
  self:remote()
  self:store_login()
  local named = self.place
  lu.assertStrContains(self:run("agent", "git push origin main").message, named)
  self:sh("git remote set-url origin " .. self:forge() .. "/git/app.git")
  self:store_login()
  local result = self:fails(128, "agent", "git push origin main", APPROVED)
  lu.assertEquals(result.blocked[1].target, self.place)
  lu.assertFalse(self:served("GET"))
  lu.assertStrContains(self:run("agent", "git push origin main").message, self.place)
  self:succeeds("agent", "git push origin main", APPROVED)
end

function suite:test_always_does_not_follow_a_remote_that_has_moved()
  local address = self:remote()
  self:store_login()
  local running = self:on_terminal('"$0" agent "git ls-remote"; echo "ended $?"')
  running.expect("[y/N]")
  running.type("a\n")
  running.expect("ended 0")
  self:succeeds("agent", "git ls-remote")
  self:sh("git remote set-url origin " .. address:gsub("app", "other"))
  lu.assertEquals(self:run("agent", "git ls-remote").status, "ask")
end

function suite:test_a_policy_with_a_network_of_its_own_keeps_it()
  local address = self:remote()
  self:store_login()
  local policy, line =
    '{ extends = "agent", sandbox = { network = %s } }', "git ls-remote " .. address
  self:fails("could not read Username", policy:format("true"), line, APPROVED)
  self:fails("unable to access", policy:format("false"), line, APPROVED)
  lu.assertFalse(self:served("GET"))
end

return suite
