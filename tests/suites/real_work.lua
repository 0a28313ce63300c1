-- Real tools doing real work under the `workspace` policy, in every test bed.
local lu = require "luaunit"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local COMMIT =
  "echo $RANDOM >file && git add -A && git commit -qm work && git status --porcelain --ignored"

function suite:work(line, workspace)
  return (self:succeeds("workspace", line, { flags = { "-C", workspace or "." } }))
end

function suite:commits_in(folder)
  lu.assertEquals(self:work(COMMIT, folder), "")
  local log = ("cd '%s'; git status --porcelain --ignored; git log -1 --format=%%s"):format(folder)
  lu.assertEquals(self:sh(log), "work\n")
end

function suite:test_commits_work_in_a_repository_a_worktree_and_a_submodule()
  self:sh(("cd %s; git init -q; git commit -q --allow-empty -m first"):format(self.outside))
  self:sh(("git init -q; git submodule add -q %s lib; git commit -qm first"):format(self.outside))
  self:sh("git worktree add -q ../tree")
  for _, folder in ipairs({ "lib", ".", "../tree" }) do
    self:commits_in(folder)
  end
  self:work("git -C lib commit -q --allow-empty -m inner && git gc -q && git stash -q")
end

function suite:test_git_init_and_clone_work()
  local _, result = self:succeeds("workspace", "git init -q && " .. COMMIT)
  lu.assertNil(result.tampered)
  self:work("git clone -q " .. self.workspace .. " . && test -e file", self.outside)
end

function suite:test_python_threads_processes_and_environments_work()
  self:needs("python3")
  self:write(
    "work.py",
    [[
import asyncio, multiprocessing, sys
print(asyncio.run(asyncio.to_thread(abs, -1)))
with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-2, -3]))
]]
  )
  lu.assertEquals(self:work("python3 work.py"), "1\n[2, 3]\n")
  self:work(
    scene.scale("python3 -m venv --without-pip --system-site-packages env", "python3 -m venv env")
      .. " && env/bin/python -m pip --version"
  )
end

function suite:test_pythons_manager_works()
  self:needs("python3")
  lu.skipIf(
    scene.engine == "landlock" and probe.landlock_abi < 9,
    "Unix sockets are refused as a whole here"
  )
  lu.assertEquals(
    self:work("python3 -c 'import multiprocessing as m; print(m.Manager().list([1]))'"),
    "[1]\n"
  )
end

function suite:test_node_starts_children()
  self:needs("node")
  lu.assertEquals(
    self:work([[node -p 'require("child_process").execSync("echo child") + ""']]),
    "child\n\n"
  )
end

function suite:test_make_and_gcc_work()
  self:needs("gcc")
  self:write("hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
  lu.assertEquals(self:work("make -s hello && ./hello"), "hello\n")
end

function suite:test_java_works()
  self:needs("javac")
  self:write(
    "Hello.java",
    [[class Hello { public static void main(String[] a) throws Exception {
      java.io.File.createTempFile("hello", null).deleteOnExit();
      System.out.println("hello");
    } }]]
  )
  lu.assertEquals(self:work("javac Hello.java && java Hello"), "hello\n")
end

function suite:test_a_test_can_call_its_own_server()
  self:needs("node")
  self:needs_loopback()
  self:write(
    "test.js",
    [[const server = require("http").createServer((_, reply) => reply.end("served")).listen(0, () =>
      require("http").get(`http://localhost:${server.address().port}`, (reply) =>
        reply.on("data", (data) => { console.log(`${data}`); process.exit(); })));]]
  )
  lu.assertEquals(self:work("node test.js"), "served\n")
end

function suite:test_cargo_builds_from_the_users_cache()
  self:needs("cargo")
  local manifest = '[package]\nname = "%s"\nversion = "0.1.0"\n'
  self:write(self.outside .. "/Cargo.toml", manifest:format("dep"))
  self:write(self.outside .. "/src/lib.rs", "pub fn answer() -> u8 { 42 }")
  self:write(
    "Cargo.toml",
    (manifest .. '[dependencies]\ndep = { git = "file://%s" }\n'):format("app", self.outside)
  )
  self:write("src/main.rs", 'fn main() { println!("{}", dep::answer()) }')
  self:sh(
    ("(cd %s; git init -q; git add -A; git commit -qm dep); cargo fetch -q"):format(self.outside)
  )
  self:sh("rm -rf " .. self.outside)
  lu.assertEquals(self:work("cargo run -q"), "42\n")
end

function suite:test_go_builds_from_the_users_cache()
  self:needs("go")
  local source, served =
    self.outside .. "/example.com/dep@v1.0.0/", self.outside .. "/proxy/example.com/dep/@v/v1.0.0"
  self:write(source .. "dep.go", "package dep\nconst Answer = 42\n")
  self:write(source .. "go.mod", "module example.com/dep\n")
  self:write(served .. ".mod", "module example.com/dep\n")
  self:write(served .. ".info", '{"Version":"v1.0.0"}')
  self:write("go.mod", "module app\ngo 1.18\nrequire example.com/dep v1.0.0\n")
  self:write(
    "main.go",
    'package main\nimport "example.com/dep"\nfunc main() { println(dep.Answer) }\n'
  )
  self:sh(
    ([[(cd %s; python3 -c 'import glob, sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z: [z.write(f) for f in glob.glob("example.com/*/*")]' %s.zip)
    GOPROXY=file://%s/proxy GOSUMDB=off GOFLAGS=-mod=mod go mod tidy]]):format(
      self.outside,
      served,
      self.outside
    )
  )
  self:sh("rm -rf " .. self.outside)
  lu.assertEquals(self:work("GOPROXY=off go run . 2>&1"), "42\n")
end

function suite:test_everyday_shell_idioms_work()
  lu.assertEquals(
    self:work("test -w $(mktemp) && cat <(echo a) >/dev/stdout && cat <<<b"),
    "a\nb\n"
  )
  self:work("script -qc true /dev/null")
  self:work("mkdir a b; touch a/f; ln a/f b/f; mv a/f b/g")
end

function suite:test_a_workspace_may_have_any_name_and_place()
  local under_tmp = self:temporary_folder()
  local odd = self.outside .. "/mes données, [1]: *"
  self:sh(("mkdir '%s' ../real; ln -s real ../link"):format(odd))
  for _, folder in ipairs({ under_tmp, odd, self.root .. "/link" }) do
    self:sh(("git init -q '%s'"):format(folder))
    self:commits_in(folder)
    lu.assertEquals(self:succeeds("readonly", "ls", { flags = { "-C", folder } }), "file\n")
  end
end

function suite:test_the_resolver_can_be_read_when_it_is_a_link_into_run()
  self:needs_namespaces()
  self:needs("bwrap")
  local host =
    [[bwrap --dev-bind / / --tmpfs /run --tmpfs /etc --ro-bind "$1" /run/resolve/resolv.conf \
    --symlink ../run/resolve/resolv.conf /etc/resolv.conf "$0" "$2" cat /etc/resolv.conf]]
  local resolver = self:write("resolv.conf", "nameserver 127.0.0.53\n")
  local policy = self:policy('{ extends = "workspace", sandbox = { network = true } }')
  local outcome = self:spawn({ "sh", "-c", host, scene.program, resolver, policy }).wait()
  lu.assertEquals(outcome.stdout, "nameserver 127.0.0.53\n", outcome.stderr)
end

function suite:test_it_works_without_a_home_folder()
  local env = { HOME = "/nonexistent", XDG_STATE_HOME = self.outside }
  self:succeeds("workspace", "touch made $XDG_CACHE_HOME/made", { env = env })
end

return suite
