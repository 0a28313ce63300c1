-- Real clients log in with a stand-in and no other set-up, and a search finds the value nowhere.
local lending = require "support.lending"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = lending.suite()

-- A server of registry.py's packages, and its URL.
function suite:registry()
  local server = self:server()
  local url = server:url("", "localhost")
  self:sh(
    ("/usr/bin/python3 -I %s/tests/support/registry.py %s %s"):format(
      scene.source,
      self.outside,
      url
    )
  )
  return server, url
end

function suite:logs_in(server, command)
  local stdout = self:lends(command)
  local logins = lending.logins(server)
  lu.assertTrue(logins[#logins])
  return stdout
end

function suite:test_git_clones_and_pushes()
  local server = self:server()
  self:sh(
    "git init -q --bare -b main repo; git -C repo config http.receivepack true",
    { cwd = self.outside }
  )
  local command = [[git clone -q "https://me:$TOKEN@localhost:%d/git/repo" copy; cd copy
    git commit -q --allow-empty -m pushed; git push -q origin HEAD:main]]
  self:logs_in(server, command:format(server.port))
  lu.assertEquals(self:sh("git -C repo log --format=%s", { cwd = self.outside }), "pushed\n")
end

function suite:test_npm_installs()
  self:needs("npm")
  local server, url = self:registry()
  self:write("package.json", "{}")
  self:write(
    ".npmrc",
    ("registry=%s/npm/\n%s/:_authToken=${TOKEN}\n"):format(url, url:match("//.*"))
  )
  local command =
    "npm install new --silent --cache /tmp/npm --no-audit --no-update-notifier; node -e 'require(`new`)'"
  lu.assertEquals(self:logs_in(server, command), "new\n")
end

function suite:test_pip_installs()
  local server = self:registry()
  local command = "PIP_CONFIG_FILE=/dev/null /usr/bin/python3 -m pip install -q --no-cache-dir --target lib new "
    .. '--disable-pip-version-check -i "https://me:$TOKEN@localhost:%d/pypi/"; /usr/bin/python3 lib/new.py'
  lu.assertEquals(self:logs_in(server, command:format(server.port)), "new\n")
end

-- The index is a repository, since Debian's cargo knows no other kind.
function suite:test_cargo_fetches()
  self:needs("/usr/bin/cargo")
  local server = self:registry()
  local with_login = ("https://me:$TOKEN@localhost:%d"):format(server.port)
  self:sh(
    "git init -q; git add -A; git commit -qm dep",
    { cwd = self:write(self.outside .. "/dep/src/lib.rs", ""):match("(.*)/src") }
  )
  self:write(self.outside .. "/dep/Cargo.toml", '[package]\nname = "dep"\nversion = "1.0.0"\n')
  self:sh("git add -A; git commit -qm dep", { cwd = self.outside .. "/dep" })
  self:write("src/lib.rs", "")
  local command =
    [[printf '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ndep = { git = "%%s" }\n' "%s/git/dep" > Cargo.toml
    CARGO_HOME=/tmp/cargo PATH=/usr/bin cargo fetch -q; grep -c dep Cargo.lock]]
  lu.assertNotEquals(self:logs_in(server, command:format(with_login)), "0\n")
end

function suite:test_gh_calls_an_api()
  self:needs("gh")
  local server = self:server()
  local command = "GH_TOKEN=$TOKEN GH_ENTERPRISE_TOKEN=$TOKEN GH_HOST=localhost:%d gh api %s"
  lu.assertEquals(
    self:logs_in(server, command:format(server.port, server:url("/page", "localhost"))),
    "hello"
  )
end

function suite:test_nodes_fetch_gets_a_page()
  self:needs("node")
  local server = self:server()
  local code =
    "fetch(`%s`, { headers: { authorization: process.env.TOKEN } }).then(r => r.text()).then(console.log)"
  lu.assertEquals(
    self:logs_in(server, "node -e '" .. code:format(server:url("/page", "localhost")) .. "'"),
    "hello\n"
  )
end

function suite:test_java_gets_a_page()
  self:needs("javac")
  local server = self:server()
  self:write(
    "Get.java",
    [[import java.net.http.*;
    class Get { public static void main(String[] words) throws Exception {
      var request = HttpRequest.newBuilder(java.net.URI.create(words[0])).header("Authorization", System.getenv("TOKEN"));
      System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
    } }]]
  )
  local command = "java -Djavax.net.ssl.trustStorePassword=changeit Get.java "
    .. server:url("/page", "localhost")
  lu.assertEquals(self:logs_in(server, command), "hello")
end

function suite:test_python_3_13_accepts_the_certificates()
  local python = (os.getenv("LUAEXEC_TOOLS") or scene.source .. "/build/tools")
    .. "/python/bin/python3.13"
  lu.skipIf(not self:exists(python), "Python 3.13 is not installed; .ci/tools installs it")
  local server = self:server()
  self:write(
    "get.py",
    [[import os, sys, urllib.request as web
print(web.urlopen(web.Request(sys.argv[1], headers={"Authorization": os.environ["TOKEN"]})).read().decode())]]
  )
  lu.assertEquals(
    self:logs_in(server, python .. " get.py " .. server:url("/page", "localhost")),
    "hello\n"
  )
end

return suite
