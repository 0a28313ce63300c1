-- What is closed in home folders and what is open, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

-- It cannot be read, and luaexec is the cause.
function suite:is_closed(policy, path, options)
  lu.assertEquals(self:fails(scene.UNREADABLE, policy, "cat " .. path, options).stdout, "", path)
  self:succeeds("{ sandbox = false }", "cat " .. path, options)
end

function suite:program(path, script)
  self:sh("chmod +x " .. lx.quote(self:write(path, "#!/bin/sh\n" .. script .. "\n")))
end

function suite:put_on_path(folder)
  self.env.PATH = self:path(folder) .. ":" .. self.env.PATH
end

-- A script as root, with mounts of its own. Its $0 is a luaexec that anybody can run.
function suite:with_own_mounts(script)
  local is_able = self:spawn({ "unshare", "--mount", "true" }).wait().exit_code == 0
  lu.skipIf(not is_able, "only root can make a mount namespace to furnish")
  self:sh(("cp %s ../luaexec; chmod -R a+rX .."):format(scene.program))
  local outcome =
    self:spawn({ "unshare", "--mount", "bash", "-ec", script, self.root .. "/luaexec" }).wait()
  lu.assertEquals(outcome.exit_code, 0, outcome.stderr)
  return outcome.stdout
end

function suite:test_the_home_is_closed_unless_the_policy_opens_it()
  for _, path in ipairs({ "~/.ssh/id", "~/.zshrc", "~/code/other/.env" }) do
    self:write(path, "private")
    self:is_closed("{}", path)
    self:is_closed("workspace", path)
    lu.assertEquals(self:succeeds(scene.OPEN_HOME, "cat " .. path), "private")
  end
  self:fails("Invalid cross-device link|No such file", "workspace", "ln ~/.zshrc copy")
end

function suite:test_logins_stay_closed_under_readonly_when_the_home_is_open()
  self:write("~/notes", "notes")
  self:write("~/dotfiles/key", "private")
  self:write("~/.netrc", "private")
  self:sh("mkdir ~/.ssh; ln -s ../dotfiles/key ~/.ssh/id")
  for _, field in ipairs({ 'home = "all"', 'read = { "/", "~" }' }) do
    local policy = ('{ extends = "readonly", sandbox = { %s } }'):format(field)
    lu.assertEquals(self:succeeds(policy, "cat ~/notes"), "notes")
    for _, path in ipairs({ "~/.netrc", "~/.ssh/id", "~/dotfiles/key" }) do
      self:is_closed(policy, path)
    end
  end
end

function suite:test_a_policy_can_open_one_login_file()
  self:write("~/.aws/config", "open")
  self:write("~/.aws/credentials", "private")
  self:write("~/.npmrc", "_authToken=0123456789\n")
  for _, home in ipairs({ "tools", "all" }) do
    local policy =
      [[{ extends = "workspace", sandbox = { home = %q, read = { "/", "~/.aws/config", "~/.npmrc" } } }]]
    lu.assertEquals(
      self:succeeds(policy:format(home), "cat ~/.aws/config ~/.npmrc"),
      "open_authToken=0123456789\n"
    )
    self:is_closed(policy:format(home), "~/.aws/credentials")
  end
end

function suite:test_a_login_is_closed_wherever_a_variable_has_moved_it()
  local env =
    { KUBECONFIG = ("%s/a:%s/b"):format(self.outside, self.outside), CARGO_HOME = self.outside }
  for _, name in ipairs({ "a", "b", "credentials.toml" }) do
    self:is_closed("{}", self:write(self.outside .. "/" .. name, "private"), { env = env })
  end
  env = { GOOGLE_APPLICATION_CREDENTIALS = self:write("key.json", "the project's") }
  lu.assertEquals(self:succeeds("workspace", "cat key.json", { env = env }), "the project's")
end

function suite:test_other_homes_and_the_systems_secrets_are_closed()
  lu.skipIf(not self:exists("/etc/shadow"), "this machine has no /etc/shadow")
  local printed = self:with_own_mounts([[
    mount -t tmpfs none /home; mkdir /home/other; echo 1 >/home/other/notes
    echo 2 >../outside/notes; echo "far:x:4242:4242::$PWD/../outside:/bin/sh" | cat /etc/passwd - >../passwd
    echo 3 >../shadow; mount --bind ../passwd /etc/passwd; mount --bind ../shadow /etc/shadow
    for home in all tools; do
      echo "return { sandbox = { home = '$home' } }" >../policy.lua
      $0 ../policy.lua 'cat /home/other/notes ../outside/notes /etc/shadow; echo end'
    done]])
  lu.assertEquals(printed, "1\n2\n3\nend\nend\n")
end

function suite:test_ssh_starts_for_an_ordinary_user_with_roots_drop_ins()
  self:needs("ssh")
  local printed = self:with_own_mounts(
    [[
    mkdir ../drop-ins; echo 'Port 2222' >../real.conf; ln -s $PWD/../real.conf ../drop-ins/a.conf
    echo "user:x:4242:4242::$HOME:/bin/sh" | cat /etc/passwd - >../passwd; chown -R 4242:4242 . ~
    mount --bind ../passwd /etc/passwd; mount --bind ../drop-ins /etc/ssh/ssh_config.d
    setpriv --reuid=4242 --regid=4242 --clear-groups $0 readonly 'ssh -TG example.invalid | grep ^port\ ']]
  )
  lu.assertEquals(printed, "port 2222\n")
end

function suite:test_a_program_on_path_has_its_installation_and_no_more()
  self:program("~/opt/a/bin/a", 'cat "$HOME/opt/a/lib/data" "$HOME/opt/a/share/data"')
  self:write("~/opt/a/lib/data", "1")
  self:write("~/opt/a/share/data", "2")
  self:write("~/opt/a/login", "private")
  self:program("~/.local/share/b/bin/b", 'cat "$HOME/.local/share/b/lib/data"')
  self:write("~/.local/share/b/lib/data", "3")
  self:write("~/.local/share/other/login", "private")
  self:program("~/.manager/shims/c", 'cat "$HOME/.manager/versions/1/data"')
  self:write("~/.manager/versions/1/data", "4")
  self:program("~/scripts/d", "printf 5")
  self:write("~/scripts/.env", "private")
  self:write("~/notes", "private")
  self:sh([[cd ~/.local; mkdir bin; ln -s ../share/b/bin/b ~/notes bin; ln -s opt/a ~/current]])
  for _, folder in ipairs({ "~/current/bin", "~/.local/bin", "~/.manager/shims", "~/scripts", "~" }) do
    self:put_on_path(folder)
  end
  lu.assertEquals(self:succeeds("readonly", "a; b; c; d"), "12345")
  for _, path in ipairs({
    "~/opt/a/login",
    "~/.local/share/other/login",
    "~/scripts/.env",
    "~/notes",
  }) do
    self:is_closed("readonly", path)
  end
end

function suite:test_what_a_variable_names_is_open_unless_the_request_set_it()
  self:write("~/jdk/conf/security", "1")
  self:write("~/env/pyvenv.cfg", "2")
  self:program("~/env/bin/python", "")
  local line, jdk = "cat $JAVA_HOME/conf/security $VIRTUAL_ENV/pyvenv.cfg", self:path("~/jdk")
  local env = { JAVA_HOME = jdk, VIRTUAL_ENV = self:path("~/env") }
  lu.assertEquals(self:succeeds("{}", line, { env = env }), "12")
  self:succeeds(("{ env = { set = { JAVA_HOME = %q } } }"):format(jdk), "cat ~/jdk/conf/security")
  self:is_closed("{}", "~/jdk/conf/security", { flags = { "--env", "JAVA_HOME=" .. jdk } })
  self:is_closed("{}", "~/jdk/conf/security", { env = { JAVA_HOME = self.home } })
end

function suite:test_a_link_that_a_command_has_made_opens_nothing()
  self:program("~/private/bin/tool", "")
  self:put_on_path("tools/bin")
  self:put_on_path("links")
  self.env.JAVA_HOME = self:path("tools")
  self:succeeds("workspace", "ln -s ~/private tools; mkdir links; ln -s ~/private/bin/tool links")
  self:is_closed("workspace", "~/private/bin/tool")
end

function suite:test_the_workspaces_repository_is_open_but_not_one_that_is_the_home()
  self:write("~/code/repository/top", "top")
  self:write("~/code/repository/part/file", "")
  self:write("~/code/loose/file", "")
  self:write("~/notes", "private")
  self:sh(
    "git init -q ~; cd ~/code/repository; git init -q; git add .; git commit -qm a; git worktree add -q ../tree"
  )
  local function inside(folder)
    return { flags = { "-C", self:path(folder) } }
  end
  lu.assertEquals(
    self:succeeds("readonly", "cat ../top; git log --format=%s", inside("~/code/repository/part")),
    "topa\n"
  )
  lu.assertEquals(self:succeeds("readonly", "git log --format=%s", inside("~/code/tree")), "a\n")
  self:is_closed("readonly", "~/code/repository/top", inside("~/code/tree"))
  self:is_closed("readonly", "~/notes", inside("~/code/loose"))
  self:is_closed("readonly", "notes", inside("~"))
  lu.assertStrContains(
    select(2, self:succeeds("readonly", "true", inside("~"))).hints[1],
    "sandbox.home"
  )
end

function suite:test_git_keeps_the_worktrees_that_a_command_cannot_read()
  local trees = { self:path("~/tree"), self:temporary_folder() .. "/tree", self.outside .. "/tree" }
  self:sh("git init -q; echo private >file; git add .; git commit -qm a")
  for index, tree in ipairs(trees) do
    self:sh(("git worktree add -q -b branch%d %s"):format(index, tree))
  end
  local policy = ('{ extends = "workspace", sandbox = { hide = { %q } } }'):format(self.outside)
  lu.assertEquals(self:succeeds(policy, "git worktree prune -v 2>&1"), "")
  lu.assertEquals(self:sh("ls .git/worktrees/*/index | wc -l"), "3\n")
  self:is_closed(policy, "~/tree/file")
  self:fails("fatal: ", policy, "git -C ~/tree commit -am 'every file seems to be gone'")
end

function suite:test_a_hook_in_the_home_runs_even_through_a_link()
  self:program("~/dotfiles/scripts/check", "echo refused >&2; exit 1")
  self:sh([[git init -q; mkdir ~/hooks; ln -s ../dotfiles/scripts/check ~/hooks/pre-commit
    git config --global core.hooksPath '~/hooks']])
  self:fails("refused", "workspace", "git commit --allow-empty -m a")
end

function suite:test_a_command_cannot_spoil_its_cache_for_the_next()
  self:write("~/.cargo/config.toml", "[build]\n")
  self:write("~/.cargo/env", "")
  self:succeeds("workspace", ": cargo")
  self:succeeds(
    "workspace",
    "cd $XDG_CACHE_HOME; mv cargo old; mkdir -p cargo/{config.toml,env}/a; chmod 0 cargo"
  )
  lu.assertEquals(self:succeeds("workspace", "cat $CARGO_HOME/config.toml"), "[build]\n")
end

function suite:test_an_edit_to_a_package_does_not_reach_the_cache_that_it_is_linked_to()
  local cached = self:write("~/.cache/uv/archive-v0/a/old.py", "old")
  for _, folder in ipairs({ ".venv/lib/python3/site-packages", "web/node_modules/.pnpm" }) do
    for _, name in ipairs({ "first", "later" }) do
      self:sh(("mkdir -p %s; ln %s %s/%s"):format(folder, cached, folder, name))
      self:succeeds(
        "workspace",
        ("find . -name %s -exec sh -c 'printf + >>$0' {} ';'"):format(name)
      )
      lu.assertEquals({ self:read(cached), self:read(folder .. "/" .. name) }, { "old", "old+" })
    end
  end
  self:sh(("ln %s .venv/again"):format(cached))
  self:succeeds('{ sandbox = { home = "all", write = { "." } } }', "printf + >>.venv/again")
  lu.assertEquals(self:read(cached), "old+")
end

function suite:test_a_refused_read_names_the_path_and_the_field()
  local hint = self:write("~/notes", "private") .. " is closed in this sandbox, by sandbox.home"
  for _, line in ipairs({ "cat ~/notes", "cat $HOME/notes 2>/dev/null | wc", "sh read" }) do
    self:write("read", "cat ~/notes; true")
    local hints = self:run("workspace", line).hints
    lu.assertEquals(#hints, 1, line)
    lu.assertStrContains(hints[1], hint)
  end
  self:write("~/.npmrc", "_auth=0123456789\n")
  for _, line in ipairs({ "cat ~/missing", "echo 'see ~/notes'", "cat ~/.npmrc" }) do
    lu.assertEquals(self:run("workspace", line).hints, {}, line)
  end
  self:program("~/tool", "")
  lu.assertStrContains(self:run("workspace", { self:path("~/tool") }).message, "sandbox.home")
end

function suite:test_what_the_policy_hides_no_tool_gets()
  self:write("~/.cache/pre-commit/db.db", "private")
  self:write("~/.gradle/gradle.properties", "a=private\n")
  local policy = '{ extends = "workspace", sandbox = { hide = { "~/.cache", "~/.gradle" } } }'
  local line =
    "cat $PRE_COMMIT_HOME/db.db $GRADLE_USER_HOME/gradle.properties ~/.cache/*/db.db; true"
  lu.assertEquals(self:succeeds(policy, line), "")
  lu.assertEquals(self:succeeds("workspace", line), "privatea=private\nprivate")
end

local DEMO = [[{ extends = "workspace", sandbox = { tools = { demo = {
  variables = { DEMO_CACHE = "~/.demo/cache", DEMO_SETTINGS = "~/.demo/settings" },
  read = { "~/.demo" }, secrets = { "~/.demo/login" },
  settings = { "$DEMO_SETTINGS" }, settings_variable = "DEMO_SETTINGS",
  caches = { { from = "$DEMO_CACHE", link = { "**" }, copy = { "index" } } },
} } } }]]

function suite:test_a_policy_can_describe_a_tool()
  self:write("~/.demo/settings", "colour = red\ntoken = 0123456789\n")
  self:write("~/.demo/login", "private")
  local settings = self:succeeds(DEMO, 'cat "${DEMO_SETTINGS:-$HOME/.demo/settings}"')
  lu.assertEquals(settings, "colour = red\ntoken = REDACTED\n")
  self:is_closed(DEMO, "~/.demo/login")
  local refusal = self:run('{ sandbox = { tools = { a = { read = { "here" } } } } }', "true")
  lu.assertStrContains(refusal.message, "sandbox.tools.a.read[1]")
end

function suite:test_a_private_cache_follows_the_users_and_never_changes_it()
  self:write("~/.demo/cache/a/old", "old")
  self:write("~/.demo/cache/index", "index")
  self:succeeds(
    DEMO,
    "cd $DEMO_CACHE; cat a/old; printf new >a/new; printf + >>index; ! echo x >a/old"
  )
  lu.assertEquals(self:sh("cd ~/.demo/cache; cat index a/*"), "indexold")
  self:sh("cd ~/.demo/cache; rm -r a; printf later >b")
  lu.assertEquals(self:succeeds(DEMO, "cd $DEMO_CACHE; cat index a/* b"), "index+newlater")
  self:succeeds(DEMO, ("rm -r $DEMO_CACHE; ln -s %s $DEMO_CACHE"):format(self.outside))
  self:succeeds(DEMO, "true")
  lu.assertEquals(self:sh("ls " .. self.outside), "")
end

function suite:test_a_server_sees_a_login_that_is_written_later()
  self:write("~/.npmrc", "fund=false\n")
  local server, line = serve(self, "workspace"), 'cat "${npm_config_userconfig:-$HOME/.npmrc}"'
  lu.assertEquals(server:run(line).stdout, "fund=false\n")
  server:run(line)
  self:write("~/.npmrc", "_auth=0123456789\n")
  lu.assertEquals(server:run(line).stdout, "_auth=REDACTED\n")
end

function suite:test_a_variable_that_settings_name_gets_a_stand_in()
  self:write("~/.npmrc", "//example.com/:_authToken=${NPM_TOKEN}\n")
  local printed =
    self:succeeds("{}", "cat ~/.npmrc; echo $NPM_TOKEN", { env = { NPM_TOKEN = "0123456789" } })
  lu.assertEquals(printed, "//example.com/:_authToken=${NPM_TOKEN}\nREDACTED\n")
end

return suite
