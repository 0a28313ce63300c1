-- git signs and logs in with keys that the command cannot read or misuse, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local start_sshd = require "support.sshd"

local url = require "luaexec.logins.url"

local suite = scene.suite()

local AUDITED = '{ extends = "agent", audit = "~/audit.jsonl" }'
local COMMIT = "git commit -q --allow-empty -m inside"

local function keys_used(self)
  return lx.json.decode(self:read("~/audit.jsonl"):match("([^\n]*)\n$")).keys
end

local function with_ssh_key(self)
  self:needs("ssh-keygen")
  self:sh([[
    git init -q . && git commit -q --allow-empty -m first
    mkdir -m 700 ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/sign
    echo "test@example.com $(cat ~/.ssh/sign.pub)" > ~/signers
    git config --global gpg.format ssh
    git config --global gpg.ssh.allowedSignersFile ~/signers
    git config --global user.signingKey '~/.ssh/sign.pub'
    git config --global commit.gpgSign true]])
end

-- A socket's path has to be short.
local function with_agent(self, key)
  self.env.SSH_AUTH_SOCK = self.root .. "/agent"
  self:spawn({ "ssh-agent", "-D", "-a", self.env.SSH_AUTH_SOCK })
  self:await(self.env.SSH_AUTH_SOCK)
  self:sh(("ssh-add -q %s && rm %s"):format(key, key))
end

local function with_gpg_key(self)
  self:needs("gpg")
  self:defer(function()
    self:sh("gpgconf --kill all")
  end)
  self:sh([[
    git init -q . && git commit -q --allow-empty -m first
    gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.com>' ed25519 2>&1]])
end

-- ssh finds its home in /etc/passwd, so the user's own ssh is one that knows the test's.
local function with_remote(self)
  local launcher = start_sshd(self)
  self:write("~/.ssh/config", self:read(launcher[3]))
  self:write("~/bin/ssh", '#!/bin/sh\nexec /usr/bin/ssh -F "$HOME/.ssh/config" "$@"\n')
  self.env.PATH = self.home .. "/bin:" .. self.env.PATH
  self:sh([[
    chmod +x ~/bin/ssh && mv ../outside/user ~/.ssh/login
    sed -i 's|^IdentityFile.*|IdentityFile '"$HOME"'/.ssh/login|' ~/.ssh/config
    git init -q --bare -b main ~/app.git && git init -q --bare ~/other.git
    git init -q -b main . && git commit -q --allow-empty -m first
    git remote add origin "box:$HOME/app.git"]])
  return "box:" .. self.home .. "/app.git"
end

local function allowing(use, remote)
  local policy =
    '{ extends = "workspace", audit = "~/audit.jsonl", sandbox = { network = true, keys = { %s = { %q } } } }'
  return policy:format(use, remote)
end

function suite:test_commits_and_tags_are_signed_with_a_key_file_that_cannot_be_read()
  with_ssh_key(self)
  self:fails("failed to write commit", "workspace", COMMIT)
  self:succeeds(
    AUDITED,
    COMMIT .. " && " .. COMMIT .. " && git tag -s -m one v1 && git verify-tag v1"
  )
  self:sh("git verify-commit HEAD HEAD~ && git verify-tag v1")
  lu.assertEquals(keys_used(self), {
    { use = "sign", object = "commit", signer = "~/.ssh/sign.pub", outcome = "done", count = 2 },
    { use = "sign", object = "tag", signer = "~/.ssh/sign.pub", outcome = "done", count = 1 },
  })
  self:fails(scene.UNREADABLE, "agent", "cat " .. self.home .. "/.ssh/sign")
  lu.assertEquals(self:sh("ls ~/.local/state/luaexec | grep -c once- || :"), "0\n")
end

function suite:test_a_key_in_the_agent_signs_however_it_is_named()
  with_ssh_key(self)
  with_agent(self, "~/.ssh/sign")
  for _, naming in ipairs({
    "true",
    'git config --global user.signingKey "key::$(cat ~/.ssh/sign.pub)"',
    "git config --global --unset user.signingKey; git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'",
  }) do
    self:sh(naming)
    self:succeeds("agent", COMMIT)
    self:sh("git verify-commit HEAD")
  end
  self:fails(2, "agent", "ssh-add -l")
end

function suite:test_gpg_signs_with_no_setting_at_all()
  with_gpg_key(self)
  self:fails("failed to", "workspace", COMMIT .. " -S")
  self:succeeds("agent", COMMIT .. " -S && git tag -s -m one v1")
  self:sh("git verify-commit HEAD && git verify-tag v1")
  local result = self:fails("failed to", "agent", COMMIT .. " -Sother")
  lu.assertEquals(result.hints[1], "your gpg has no secret key for other")
  self:fails(scene.UNREADABLE, "agent", "cat " .. self:sh("ls ~/.gnupg/private-keys-v1.d/*"))
end

function suite:test_only_objects_of_git_are_signed()
  with_gpg_key(self)
  local sign = " | sh sign.sh"
  self:write("sign.sh", '"$(git config gpg.program)" --status-fd=2 -bsau test@example.com')
  lu.assertStrContains(self:succeeds("agent", "git cat-file commit HEAD" .. sign), "PGP SIGNATURE")
  for _, text in ipairs({
    "echo I owe you",
    "git cat-file commit HEAD | sed 1d",
    "(echo; git cat-file commit HEAD)",
    "(git cat-file commit HEAD; printf '\\0')",
  }) do
    local result = self:fails("only git's commits, tags and pushes", AUDITED, text .. sign)
    lu.assertEquals({ result.stdout, keys_used(self)[1].outcome }, { "", "refused" })
  end
  self:fails("longer than", "agent", "(git cat-file commit HEAD; yes | head -c 2M)" .. sign)
end

function suite:test_a_test_suite_signs_with_keys_and_programs_of_its_own()
  with_ssh_key(self)
  self:succeeds(
    AUDITED,
    [[
    set -e; cd "$(mktemp -d)"; git init -q; ssh-keygen -q -t ed25519 -N '' -f key
    git -c user.signingKey="$PWD/key.pub" commit -q --allow-empty -m own
    git cat-file commit HEAD | grep -q 'SSH SIGNATURE']]
  )
  lu.assertNil(keys_used(self))
  self:write(
    "fake",
    '#!/bin/sh\ncat >/dev/null; echo FAKE; printf "\\n[GNUPG:] SIG_CREATED " >&2\n'
  )
  self:succeeds(
    "agent",
    [[
    set -e; chmod +x fake; fake=$PWD/fake; cd "$(mktemp -d)"; git init -q
    git config gpg.format openpgp; git config gpg.program "$fake"
    GNUPGHOME=$PWD git commit -q --allow-empty -m own; git cat-file commit HEAD | grep -q FAKE]]
  )
end

function suite:test_the_workspace_chooses_no_program_that_runs_outside()
  with_ssh_key(self)
  local planted = '#!/bin/sh\necho >%s/ran\nexec /usr/bin/ssh-keygen "$@"\n'
  local program = self:write("bin/ssh-keygen", planted:format(self.outside))
  self:sh("chmod +x bin/ssh-keygen; git config gpg.ssh.program " .. program)
  self.env.PATH = self.workspace .. "/bin:bin:" .. self.env.PATH
  self:succeeds("agent", COMMIT)
  self:sh("git config --unset gpg.ssh.program; git config --global gpg.ssh.program " .. program)
  self:fails("since commands can change it", "agent", COMMIT)
  lu.assertFalse(self:exists(self.outside .. "/ran"))
  self:sh(COMMIT)
  lu.assertTrue(self:exists(self.outside .. "/ran"))
end

function suite:test_a_key_that_the_user_did_not_name_is_not_used()
  with_ssh_key(self)
  self:sh(
    "mkdir ~/elsewhere; cp ~/.ssh/sign* ~/elsewhere; git config user.signingKey ~/elsewhere/sign"
  )
  self:fails("is neither in ~/.ssh nor your own", "agent", COMMIT)
  self:sh("git config --global user.signingKey ~/elsewhere/sign")
  self:succeeds("agent", COMMIT)
end

function suite:test_a_dry_run_signs_too()
  self:needs_namespaces()
  with_ssh_key(self)
  self:succeeds("agent", COMMIT, { flags = { "--dry-run" } })
  lu.assertEquals(self:sh("git rev-list --count HEAD"), "1\n")
end

function suite:test_one_command_cannot_use_the_keys_of_another()
  with_ssh_key(self)
  local running = self:begin("agent", "holder", "git config gpg.program > relay", COMMIT)
  self:fails(
    scene.UNREADABLE,
    "workspace",
    'git -c gpg.ssh.program="$(cat relay)" ' .. COMMIT:sub(5)
  )
  self:write("holder.go", "")
  lu.assertEquals(running.wait().exit_code, 0)
end

function suite:test_git_pushes_and_fetches_with_the_login_of_the_user()
  local remote = with_remote(self)
  self:sh("head -c 3M /dev/urandom > big; git add big; git commit -qm big")
  self:fails("Could not read from remote", "workspace", "git push origin main")
  self:succeeds(allowing("push", remote), "git push origin main")
  lu.assertEquals(
    keys_used(self),
    { { use = "push", remote = remote, outcome = "done", count = 1 } }
  )
  with_agent(self, "~/.ssh/login")
  self:sh("cp ../outside/user.pub ~/.ssh/login.pub")
  self:succeeds(allowing("fetch", remote), "git clone -q " .. remote .. " copy && cmp big copy/big")
end

function suite:test_an_approved_push_logs_in_under_agent()
  local remote = with_remote(self)
  local question = self:run("agent", "git push origin main").message
  lu.assertStrMatches(
    question,
    ".* opens 127.0.0.1:%d+ %(with your login to push to /.*/app.git%).*"
  )
  self:succeeds("agent", "git push origin main", { flags = { "--approve" } })
  self:succeeds("agent", "git clone " .. remote .. " copy", { flags = { "--approve" } })
  lu.assertEquals(self:sh("git -C copy log --format=%s"), "first\n")
end

function suite:test_a_recursive_clone_logs_in_for_its_submodules_on_any_port()
  with_remote(self)
  local base = ("ssh://box:%s%s"):format(self:read("~/.ssh/config"):match("Port (%d+)"), self.home)
  self:sh(([[
    git push -q ~/other.git main; git submodule -q add -b main %s/other.git lib
    git commit -qm second; git push -q origin main]]):format(base))
  local clone = "git clone -q --recursive %s/app.git copy && git -C copy/lib log --format=%%s"
  lu.assertEquals(
    self:succeeds("agent", clone:format(base), { flags = { "--approve" } }),
    "first\n"
  )
end

function suite:test_ssh_follows_a_name_to_an_internal_address_only_if_that_is_allowed()
  local remote = with_remote(self)
  self:needs_namespaces()
  self:sh("sed -i 's/^HostName.*/HostName forge.test/' ~/.ssh/config")
  self:sh("echo User $(id -un) >> ~/.ssh/config") -- luaexec is root in the namespace below
  local names = self:write(self.outside .. "/hosts", "127.0.0.1 localhost forge.test\n")
  local script = 'mount --bind "$0" /etc/hosts && exec "$@"'
  self.launcher = { "unshare", "-Urm", "sh", "-c", script, names }
  local policy = allowing("fetch", remote):gsub("true", '{ allow = { "forge.test" }, %%s }')
  self:fails("resolves to the loopback address", policy:format(""), "git fetch")
  self:succeeds(policy:format('internal = { "forge.test" }'), "git fetch")
end

function suite:test_a_variable_that_names_a_file_in_the_workspace_is_not_passed_on()
  with_ssh_key(self)
  self:write("~/signer", '#!/bin/sh\nenv >~/seen\nexec ssh-keygen "$@"\n')
  self:sh("chmod +x ~/signer; git config --global gpg.ssh.program ~/signer")
  for index, form in ipairs({ "--require %s/a", "-r%s/a", "--import=file://%s/a", "/bin/sh %s/a" }) do
    self.env["OPTIONS_" .. index] = form:format(self.workspace)
  end
  self.env.OPTIONS_5 = "-r/usr/lib/a https://a.test/b"
  self:succeeds("agent", COMMIT)
  lu.assertEquals(self:sh("grep ^OPTIONS_ ~/seen"), "OPTIONS_5=" .. self.env.OPTIONS_5 .. "\n")
end

function suite:test_the_login_needs_neither_namespaces_nor_a_supervisor()
  local policy = allowing("push", with_remote(self))
  self:succeeds((policy:gsub("network", 'engine = "landlock", %0')), "git push origin main")
  self:without_supervisor()
  self:succeeds(policy, "git push origin main:other")
  lu.assertEquals(self:sh("git -C ~/app.git branch"), "* main\n  other\n")
end

function suite:test_the_login_is_for_one_repository_and_for_git_alone()
  local remote = with_remote(self)
  local other = remote:gsub("app%.git", "other.git")
  self:fails("sandbox.keys.push would allow it", allowing("fetch", remote), "git push origin main")
  self:fails("is not for a fetch", allowing("push", remote), "git ls-remote " .. other)
  self:fails("is not for a fetch", allowing("push", remote), "git ls-remote nobody@" .. remote)
  local offline = allowing("fetch", remote):gsub("network = true", "network = false")
  self:fails("127.0.0.1:", offline, "git fetch")
  self:succeeds(allowing("fetch", "box:"), "git ls-remote " .. other)

  local ran, any = self.outside .. "/ran", allowing("push", "box:")
  local ssh = 'eval "$GIT_SSH_COMMAND" '
  self:fails("serves only git's", any, ssh .. "box touch " .. ran)
  self:fails("not appear to be a git", any, ("git ls-remote \"box:x'; touch %s; '\""):format(ran))
  local order = ('\'-oProxyCommand="touch %s"\' box \\"git-upload-pack "\'app.git\'"\\"'):format(
    ran
  )
  self:run(any, ssh .. order)
  lu.assertEquals(keys_used(self)[1].remote, "box:app.git")
  lu.assertFalse(self:exists(ran))
end

function suite:test_the_key_of_the_host_is_checked()
  local remote = with_remote(self)
  self:sh('echo "box $(cat ../outside/user.pub)" > ../outside/known')
  self:fails("Host key verification failed", allowing("fetch", remote), "git fetch")
end

function suite:test_ssh_does_not_run_on_a_config_in_the_workspace()
  local remote = with_remote(self)
  self:sh('echo "Include $PWD/*.conf" >> ~/.ssh/config')
  self:fails("since commands can change", allowing("fetch", remote), "git fetch")
end

function suite:test_a_push_is_signed()
  local remote = with_remote(self)
  self:sh([[
    git -C ~/app.git config receive.certNonceSeed seed
    git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/login.pub
    cp ../outside/user.pub ~/.ssh/login.pub]])
  self:succeeds(allowing("sign = true, push", remote), "git push --signed origin main")
  lu.assertEquals(keys_used(self)[1].object, "push certificate")
end

function suite.test_remotes_are_read_as_git_reads_them()
  for written, meant in pairs({
    ["git@Example.com:a/b.git"] = "git@Example.com:a/b.git",
    ["ssh://git@example.com/~me/a%20b"] = "git@example.com:~me/a b",
    ["git+ssh://example.com:2222/a"] = "ssh://example.com:2222/a",
    ["[::1]:a"] = "[::1]:a",
  }) do
    lu.assertEquals(url.ssh_remote(url.of_remote(written)), meant)
  end
  for _, text in ipairs({
    ".",
    "./a:b",
    "ext::sh",
    "-oX=y:a",
    "a`id`:b",
    "$x@a:b",
    "a:-b",
    "file:///a",
  }) do
    lu.assertNil(url.of_remote(text), text)
  end
end

return suite
