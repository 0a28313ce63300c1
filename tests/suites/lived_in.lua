-- Real tools in a lived-in home, with a registry on the loopback, in every test bed but root's.
local lived_in = require "support.lived_in"
local lu = require "luaunit"
local scene = require "support.scene"
local web_server = require "support.web_server"

local suite = scene.suite()

local MANAGERS = (os.getenv("LUAEXEC_TOOLS") or scene.source .. "/build/tools") .. "/managers"
local ONLINE = '{ extends = "workspace", sandbox = { network = true } }'
local COMMIT = "; git add -A; git commit -qm work --allow-empty"

function suite:move_in(...)
  lu.skipIf(
    scene.sanitized and ... ~= nil,
    "the tools would take the sanitizer's time, and not luaexec"
  )
  self.env.PATH = ("/usr/bin:%s/bin:%s"):format(MANAGERS, self.env.PATH)
  for _, program in ipairs({ "python3", ... }) do
    self:needs(program)
  end
  self.registry = self.outside
  local server = web_server.start({ folder = self.registry })
  self:defer(function()
    server:close()
  end)
  self.env.URL = server:url("")
  self.env.https_proxy, self.env.no_proxy = self.env.URL, "127.0.0.1" -- so no tool reaches a public registry
  self:sh(("python3 %s/tests/support/registry.py %s $URL"):format(scene.source, self.registry))
  lived_in.furnish(self, self.env.URL, self.registry)
end

-- A program from its makers' npm package, as a link on PATH.
function suite:move_in_with(name, script)
  script = ("%s/node_modules/%s"):format(MANAGERS, script)
  lu.skipIf(not self:exists(script), name .. " is not installed; .ci/tools installs it")
  self:move_in("node")
  self:sh(("ln -s %s ~/bin/%s"):format(script, name))
end

function suite:prints(expected, policy, line)
  local printed = self:succeeds(policy, "set -e; " .. line)
  lu.assertEquals(printed:sub(-#expected - 1), expected .. "\n", printed)
end

-- The user has fetched `old`, which then leaves the registry. Inside, a build has to find it, and
-- `new` has to be fetched and to stay.
function suite:works(steps)
  self:sh(steps.warm)
  self:sh(
    "find . -path '*old*' -type f ! -path '*/index/*' ! -name '*.html' ! -path './npm/old' -delete",
    { cwd = self.registry }
  )
  local before, offline = lived_in.snapshot(self), steps.offline or "workspace"
  self:prints("old", offline, steps.build .. COMMIT)
  self:succeeds(ONLINE, "set -e; " .. steps.add)
  self:prints("new", offline, steps.use .. COMMIT)
  lu.assertEquals(self:succeeds(ONLINE, lived_in.search(self)), "")
  lu.assertEquals(lived_in.snapshot(self), before)
end

function suite:test_no_secret_is_found_and_the_settings_hold()
  self:move_in()
  local search = lived_in.search(self)
  lu.assertTrue(#self:succeeds(scene.OPEN_HOME, search) > 2000)
  for _, policy in ipairs({ "{}", "readonly", "workspace", "agent" }) do
    lu.assertEquals(self:succeeds(policy, search), "", policy)
    local line = "tool; own; git mine; git check-ignore a.ignored; git config --global user.name"
    lu.assertEquals(self:succeeds(policy, line), "data\nown\nmine\na.ignored\nTest\n", policy)
  end
end

local PACKAGE = [[echo '{"name":"app","version":"1.0.0"}' >package.json; ]]

function suite:test_npm()
  self:move_in("npm")
  self:works({
    warm = PACKAGE .. "npm install old",
    build = "test $(npm config get ignore-scripts) = true; npm ci --offline; node -r old -e ''",
    add = "npm install new",
    use = "npm ci --offline; node -r new -e ''",
  })
end

function suite:test_pnpm()
  self:move_in_with("pnpm", "pnpm/bin/pnpm.cjs")
  local renew = "rm -r node_modules; pnpm install --offline; "
  self:works({
    warm = PACKAGE .. "pnpm add old",
    build = (scene.engine == "landlock" and renew or "pnpm install --offline; ")
      .. "node -r old -e ''",
    add = "pnpm add new",
    use = renew .. "node -r old -r new -e ''",
  })
end

function suite:test_yarn()
  self:move_in_with("yarn", "yarn/bin/yarn.js")
  self.env.FAKEROOTKEY = "1" -- for root, it would use /usr/local in place of the home
  self.env.YARN_REGISTRY = self.env.URL .. "/npm"
  self:write("~/.yarnrc", "disable-self-update-check true\n")
  self:works({
    warm = PACKAGE .. "yarn add old",
    build = "rm -r node_modules; yarn install --offline; node -r old -e ''",
    add = "yarn add new",
    use = "rm -r node_modules; yarn install --offline; node -r new -e ''",
  })
end

function suite:test_yarn_berry()
  self:move_in_with("yarn", "berry/bin/yarn.js")
  self:works({
    warm = PACKAGE .. "yarn add old",
    build = "yarn install; yarn node -r old -e ''",
    add = "yarn add new",
    use = "yarn node -r old -r new -e ''",
  })
end

function suite:test_bun()
  self:move_in("bun")
  self:works({
    warm = PACKAGE .. "bun add old",
    build = "rm -r node_modules; bun install; bun -e 'require(`old`)'",
    add = "bun add new",
    use = "rm -r node_modules; bun install; bun -e 'require(`new`)'",
  })
end

function suite:test_corepack()
  self:move_in_with("corepack", "corepack/dist/corepack.js")
  self.env.COREPACK_NPM_REGISTRY, self.env.COREPACK_ENABLE_AUTO_PIN =
    self.env.URL .. "/corepack", "0"
  local corepack = "COREPACK_INTEGRITY_KEYS=0 corepack pnpm@"
  self:works({
    warm = corepack .. "8.0.0; rm ../outside/corepack/pnpm/-/*8.0.0*",
    build = corepack .. "8.0.0",
    add = corepack .. "8.0.1",
    use = corepack .. "8.0.1",
  })
end

function suite:test_playwright_finds_its_browser()
  self:move_in_with("playwright", "playwright-core/cli.js")
  self.env.NODE_PATH = MANAGERS .. "/node_modules"
  local browser = [[browser=$(node -p 'require("playwright-core").chromium.executablePath()'); ]]
  self:sh(browser .. [[mkdir -p "${browser%/*}"; echo echo old >"$browser"; chmod +x "$browser"]])
  self:prints("old", "workspace", browser .. '"$browser"')
end

function suite:test_pip()
  self:move_in("pip3")
  self:works({
    warm = "pip3 install --user --break-system-packages old",
    build = "python3 -m old",
    add = "pip3 install --target lib new",
    use = "PYTHONPATH=lib python3 -m new",
  })
end

local PROJECT =
  [[printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n' >pyproject.toml; ]]

function suite:test_uv()
  self:move_in("uv")
  self:works({
    warm = PROJECT .. "uv add old",
    build = "rm -r .venv; uv run --offline python -m old",
    add = "uv add new",
    use = "rm -r .venv; uv run --offline python -m new",
  })
end

function suite:test_poetry()
  self:move_in("poetry")
  self:write("~/.config/pypoetry/config.toml", "[virtualenvs.options]\nno-setuptools = true\n")
  self.env.PYTHON_KEYRING_BACKEND = "keyring.backends.null.Keyring"
  self:write(
    "pyproject.toml",
    ([=[
[tool.poetry]
name = "app"
version = "1"
description = ""
authors = []
[tool.poetry.dependencies]
python = "^3.8"
[[tool.poetry.source]]
name = "local"
url = "%s/pypi/"
default = true
]=]):format(self.env.URL)
  )
  self:works({
    warm = "poetry add old",
    build = "poetry run python -m old",
    add = "poetry add --lock new; poetry run pip install new",
    use = "poetry run python -c 'import old, new'",
  })
end

function suite:test_pre_commit()
  self:move_in("pre-commit")
  self:sh([[for name in old new; do
    git init -q ../outside/hooks-$name; cd ../outside/hooks-$name
    echo "[{id: $name, name: $name, entry: 'true', language: system}]" >.pre-commit-hooks.yaml
    git add .; git commit -qm hook; git tag v1; cd -
  done]])
  local add =
    [[echo "- {repo: '$PWD/../outside/hooks-%s', rev: v1, hooks: [{id: %s}]}" >>.pre-commit-config.yaml; git add .; ]]
  self:works({
    warm = "echo repos: >.pre-commit-config.yaml; "
      .. add:format("old", "old")
      .. "pre-commit install --install-hooks",
    build = "git commit -qm first 2>&1 | grep -o ^old",
    add = add:format("new", "new") .. "pre-commit install-hooks",
    use = "git commit -qm second 2>&1 | grep -o ^new",
  })
end

function suite:test_cargo()
  self:move_in("cargo")
  self:sh(
    "git init -qb master; git add .; git commit -qm index",
    { cwd = self.registry .. "/cargo/index" }
  )
  self:write(
    "Cargo.toml",
    '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2018"\n[dependencies]\nold = "1"\n'
  )
  self:write("src/main.rs", 'fn main() { println!("{}", old::NAME) }')
  self:write("~/.cargo/credentials.toml", '[registry]\ntoken = "madeup0000secret"\n')
  local is_fresh = scene.engine == "namespaces"
      and "cargo build -v --offline 2>&1 | grep 'Fresh old'; "
    or ""
  self:works({
    warm = "cargo build",
    build = is_fresh .. "cargo run -q --offline",
    add = "echo 'new = \"1\"' >>Cargo.toml; cargo fetch",
    use = "sed -i s/old/new/ src/main.rs; cargo run -q --offline",
  })
end

function suite:test_go()
  self:move_in("go")
  self:write(
    "main.go",
    'package main\nimport (p "example.com/old"; "os")\nfunc main() { os.Stdout.WriteString(p.Name + "\\n") }\n'
  )
  self:works({
    warm = "go mod init app; go get example.com/old@v1.0.0",
    build = "go mod verify; go run .",
    add = "go get example.com/new@v1.0.0",
    use = "sed -i s/old/new/ main.go; go run .",
  })
end

function suite:test_maven()
  self:move_in("mvn")
  self.env.MAVEN_OPTS = "-XX:TieredStopAtLevel=1 -Duser.home=" .. self.home
  self:write(
    "pom.xml",
    [[<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
    <parent><groupId>demo</groupId><artifactId>old-bom</artifactId><version>1</version></parent></project>]]
  )
  self:works({
    warm = "mvn -q validate",
    build = "mvn -q -o validate; echo old",
    add = "sed -i s/old/new/ pom.xml; mvn -q validate",
    use = "mvn -q -o validate; echo new",
  })
end

function suite:test_gradle()
  self:move_in("gradle")
  lu.skipIf(not scene.scale(false, true), "its four starts take a minute; tests/full runs it")
  self.env.GRADLE_USER_HOME = self.home .. "/.gradle"
  self:write("settings.gradle", "")
  self:write(
    "build.gradle",
    [[
repositories { maven { url = corpUrl; allowInsecureProtocol = true } }
configurations { libs }
dependencies { libs "demo:${project.property('lib')}:1" }
def libs = configurations.libs
tasks.register("show") { doLast { println libs.singleFile.name.take(3) } }
]]
  )
  local show = "gradle -q --no-daemon show -Plib="
  self:works({
    offline = scene.engine == "landlock" and ONLINE or nil, -- it needs a loopback
    warm = show .. "old",
    build = show .. "old --offline",
    add = show .. "new",
    use = show .. "new --offline",
  })
end

function suite:test_gem()
  self:move_in("gem")
  self:sh(
    [[mkdir -p gems/gems lib; for name in old new; do
    echo "puts '$name'" >lib/$name.rb
    echo "Gem::Specification.new('$name', '1') { |s| s.summary = s.author = 'x'; s.files = ['lib/$name.rb'] }" >spec
    gem build -q spec -o gems/gems/$name-1.gem
  done; gem generate_index -d gems]],
    { cwd = self.registry }
  )
  self:works({
    warm = "gem install --user-install old",
    build = "ruby -r old -e ''",
    add = "gem install new",
    use = "ruby -r old -r new -e ''",
  })
end

function suite:test_ccache_has_its_settings_and_its_results()
  self:move_in("ccache", "cc")
  self:write("a.c", "int a;\n")
  self:sh("touch -d yesterday a.c; ccache cc -c a.c")
  local before = lived_in.snapshot(self)
  self:prints("123.0M", "workspace", "ccache -k max_size | sed 's/ MB/M/'")
  self:prints(
    "direct_cache_hit\t1",
    "workspace",
    "ccache cc -c a.c; ccache --print-stats | grep direct_cache_hit"
  )
  lu.assertEquals(lived_in.snapshot(self), before)
end

function suite:test_gh_and_ssh_have_their_settings()
  self:move_in("gh", "ssh")
  self:prints("ssh", "workspace", "gh config get git_protocol")
  self:prints("port 22", "workspace", "ssh -G example.invalid | grep '^port '")
end

return suite
