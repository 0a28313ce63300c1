-- The hosts that `agent` names in its question about a command. Nothing here connects.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local LOGIN = " (with your login)"
local EVERY = "every repository there"
local DOWNLOADS = "codeload.github.com, *.githubusercontent.com"

function suite:opens(line, expected, policy)
  local reason = self:check(policy or "agent", line).reason or ""
  lu.assertEquals(reason:match("An approval opens (.*)%.$"), expected, line .. ": " .. reason)
end

local function repository(host, path)
  return ("%s (with your login for %s)"):format(host, path)
end

local function pushed(host, path)
  return ("%s (with your login to push to %s)"):format(host, path)
end

function suite:test_what_needs_no_network_is_not_asked_about()
  for line in
    ([[
    gh --version; gh; gh help pr; gh pr create --help; gh config get editor
    pip install --no-index -e .; python3 -m pip install --no-index --find-links wheels a
    npm ci --offline; pnpm i --offline; yarn --offline; cargo fetch --offline; uv sync --offline
    bundle install --local; go install ./cmd/tool; npm install -h
    git clone . copy; git clone --depth 1 ../lib lib; git clone lib copy; git clone file:///a/b
    git fetch . main:old; git pull ../lib main; git -C copy ls-remote /a/b; git push --help
    curl http://0.0.0.0:3000; curl 'http://[::1]:3000/a'; wget app.localhost/a; curl --version
    curl file:///etc/hosts; ssh -V; ssh -G box; scp a b
  ]]):gmatch("%S[^\n]*")
  do
    lu.assertEquals(self:check("agent", line).decision, "allow", line)
  end
  for line in
    ([[
    npm ci --prefer-offline
    pip install --no-index --find-links https://a.test/wheels a
    cargo install a --version 1.0
    go install a.test/tool@latest
    git clone a.test:lib ./lib
    git clone "$url" ./lib
    git -C ../lib fetch
    curl 127.0.0.1.a.test
  ]]):gmatch("%S[^\n]*")
  do
    lu.assertEquals(self:check("agent", line).decision, "ask", line)
  end
end

function suite:test_each_tool_has_its_usual_registry()
  self:opens("npm ci", "registry.npmjs.org")
  self:opens("pnpm i && bun add a", "registry.npmjs.org")
  self:opens("python3 -m pip install a; poetry add a; uv sync", "pypi.org, files.pythonhosted.org")
  self:opens("cargo fetch", "index.crates.io, static.crates.io, crates.io")
  self:opens("go mod tidy", "proxy.golang.org, sum.golang.org, storage.googleapis.com")
  self:opens("bundle install", "rubygems.org, index.rubygems.org")
  self:opens("playwright install", "cdn.playwright.dev, playwright.download.prss.microsoft.com")
end

function suite:test_the_registries_of_the_user_take_its_place()
  for _, case in ipairs({
    {
      "npm ci",
      ".npmrc",
      "\xef\xbb\xbfregistry = https://a.test/\r\n; registry=https://old.test\r\n",
    },
    {
      "pip install a",
      ".config/pip/pip.conf",
      "[global]\nproxy = http://p.test\nindex-url:\n  https://a.test/s",
    },
    { "uv sync", ".config/uv/uv.toml", 'index-url = "https://a.test/s" # not https://old.test' },
    { "cargo fetch", ".cargo/config.toml", "[source.own]\nregistry = 'sparse+https://a.test/'" },
    {
      "mvn dependency:resolve",
      ".m2/settings.xml",
      "<settings><!-- <mirror><url>https://old.test</url></mirror> -->"
        .. "<mirror><id>a</id><url>\n https://a.test/m2</url></mirror></settings>",
    },
  }) do
    self:write("~/" .. case[2], case[3])
    self:opens(case[1], "a.test")
  end
  self:write("~/.gemrc", "---\n:sources:\n- https://a.test/\n")
  self:opens("gem install a", "a.test, rubygems.org, index.rubygems.org")
  self.env.PIP_EXTRA_INDEX_URL = "https://me:a-password@b.test/s http://10.0.0.5:81/s"
  self:opens("pip install a", "a.test, b.test" .. LOGIN .. ", 10.0.0.5:81")
end

function suite:test_the_project_and_the_line_name_more()
  self:write("web/.npmrc", "@team:registry=https://team.test/npm")
  self:write(
    "web/package-lock.json",
    '{\n "funding": {\n  "url": "https://tips.test"\n },\n "resolved": "https://cdn.test/a.tgz"\n}'
  )
  self:opens("npm ci", "registry.npmjs.org")
  for _, line in ipairs({ "cd web && npm ci", "npm --prefix web ci" }) do
    self:opens(line, "team.test, cdn.test, registry.npmjs.org")
  end
  self:opens("npm_config_registry=https://a.test npm ci", "a.test")
  self:opens("pip install -i https://a.test/s a", "a.test")
  self:write("needs.txt", "--index-url https://a.test/s\nb @ git+ssh://git@b.test/b.git@v1\n")
  self:opens("pip install -r needs.txt", "a.test, " .. repository("b.test:22", "/b.git"))
  self:write(
    "pyproject.toml",
    '[project.urls]\nSource = "https://home.test"\n[[tool.uv.index]]\nurl = "https://a.test/s"\n'
  )
  self:opens("uv sync", "a.test, pypi.org, files.pythonhosted.org")
  self:write("Cargo.lock", 'source = "registry+https://github.com/rust-lang/crates.io-index"\n')
  self:opens("cargo fetch", "index.crates.io, static.crates.io, crates.io")
end

function suite:test_a_token_belongs_to_the_host_that_the_user_wrote_beside_it()
  self.env.NPM_TOKEN = "a-made-up-token"
  self:write(".npmrc", "registry=https://a.test\n//a.test/:_authToken=${NPM_TOKEN}\n")
  self:write(
    "~/.npmrc",
    "//b.test/:_authToken=${NPM_TOKEN}\n//a.test:8443/:_authToken=${NPM_TOKEN}\n"
  )
  self:opens("npm ci", "a.test")
  self:opens("npm ci --registry https://b.test", "a.test, b.test" .. LOGIN)
  self:write(
    "~/.yarnrc.yml",
    'npmScopes:\n  one:\n    npmRegistryServer: "https://c.test"\n  two:\n'
      .. '    npmAuthToken: "${NPM_TOKEN}"\n    npmRegistryServer: "https://d.test"\n'
  )
  self:opens(
    "yarn",
    "a.test, c.test, d.test"
      .. LOGIN
      .. ", registry.yarnpkg.com, registry.npmjs.org, repo.yarnpkg.com"
  )
end

function suite:test_git_opens_the_remote_that_it_will_use()
  self:sh([[
    git init -q -b main . && git commit -q --allow-empty -m first
    git remote add origin https://me:a-password@a.test/app.git
    git remote add fork short:app.git
    git config --global url.https://b.test/me/.insteadOf short:
    git config --global url.ssh://git@b.test:2222/me/.pushInsteadOf short:]])
  local origin, fork = repository("a.test", "app.git"), repository("b.test", "me/app.git")
  self:opens("git push -u", pushed("a.test", "app.git"))
  self:opens("git pull --depth 1 fork main", fork)
  self:opens("git fetch --all", fork .. ", " .. origin)
  self:opens("git push fork", pushed("b.test:2222", "/me/app.git"))
  self:sh("git config branch.main.remote fork; git config remote.origin.pushurl git://c.test/app")
  self:opens("git fetch", fork)
  self:opens("git push origin main", "c.test:9418")
  self:opens("git remote add new https://d.test/a && git push new", pushed("d.test", "a"))
  for _, line in ipairs({
    "git clone https://d.test/a.git && cd a && git push",
    "git clone https://d.test/a.git b && git -C b/src push",
  }) do
    self:opens(line, pushed("d.test", "a.git"))
  end
  self:opens("git clone -b v1 --recursive https://d.test/a", repository("d.test", EVERY))

  self:write(
    ".gitmodules",
    '[submodule "a"]\nurl = ../lib.git\n[submodule "b"]\nurl = git://c.test/b'
  )
  self:opens("git submodule update --init", repository("b.test", "me/lib.git") .. ", c.test:9418")
end

function suite:test_a_project_cannot_name_every_repository_on_a_host()
  self:sh("git init -q .")
  for address, place in pairs({ ["git@a.test:"] = "a.test:22", ["https://a.test/"] = "a.test" }) do
    self:write(".gitmodules", '[submodule "a"]\nurl = ' .. address)
    self:opens("git submodule update --init", place)
  end
  self:write("package-lock.json", '{\n "resolved": "git+ssh://git@a.test"\n}')
  self:opens("npm ci", "a.test:22, registry.npmjs.org")
end

function suite:test_only_a_subcommand_gives_the_right_to_publish_and_the_question_says_so()
  self:write("~/.npmrc", "registry=https://a.test/\n//a.test/:_authToken=a-made-up-token\n")
  for _, line in ipairs({ "npm i push", "npm i publish", "npm ci -w deploy", "npm -w publish ci" }) do
    self:opens(line, "a.test" .. LOGIN)
  end
  for _, line in ipairs({ "npm publish", "npm ci && npm publish -w web --tag next" }) do
    self:opens(line, "a.test (with your login to publish)")
  end
end

function suite:test_an_alias_of_ssh_is_followed()
  self:needs("ssh")
  self:write("~/.ssh/config", "Host work\nHostName a.test\nPort 2222\n")
  self:sh("git config --global core.sshCommand 'ssh -F ~/.ssh/config'")
  self:opens("git clone git@work:team/app", repository("a.test:2222", "team/app"))
  self:opens("ssh -p 23 work ls b.test; scp -r a me@b.test:", "a.test:23, b.test:22")
end

function suite:test_curl_and_wget_open_their_addresses()
  self:opens("curl -fsSLo a.zip -e https://from.test https://A.test/$v/a.zip", "a.test")
  self:opens("wget -O out.txt a.test/b http://b.test:81", "a.test:80, a.test, b.test:81")
  self:opens("curl -L https://github.com/a/b/archive/v1.zip", "github.com, " .. DOWNLOADS)
  self:opens('curl "$url" "https://$host/"', "no host, since none is known yet")
end

function suite:test_gh_logs_in_only_to_a_host_of_the_user()
  self:opens(
    "gh pr list",
    "github.com" .. LOGIN .. ", api.github.com, uploads.github.com, *.githubusercontent.com"
  )
  self:write("~/.config/gh/hosts.yml", "a.test:\n    user: me\n")
  self.env.GH_HOST = ""
  self:opens("gh pr list", "a.test" .. LOGIN)
  self:opens("gh api --hostname b.test user", "b.test")
end

function suite:test_a_policy_names_hosts_of_its_own()
  local policy = [[{
    extends = "agent",
    rules = {
      { ask = "terraform init", needs = "network", hosts = { "a.test:443" } },
      { ask = "terraform plan", needs = "network" },
      { ask = "zig fetch", needs = "network", hosts = "auto" },
    },
    sandbox = { tools = { zig = { hosts = { "b.test" }, registries = { programs = { "zig" } } } } },
  }]]
  self:opens("terraform init && zig fetch", "a.test, b.test", policy)
  self:opens("terraform plan && npm ci", "the whole network", policy)
  local keyed = "the whole network, " .. pushed("a.test:22", "app")
  self:opens("terraform plan && git push a.test:app", keyed, policy)
  local check = self:check(policy, "terraform plan", { flags = { "--approve" } })
  lu.assertEquals(check.plan.sandbox.network, true)
end

return suite
