-- What a command can read and write, in every test bed.
local lu = require "luaunit"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

local OPEN = "{ sandbox = false }"

local function sandbox(fields)
  return "{ sandbox = { " .. fields .. " } }"
end

function suite:test_an_empty_policy_writes_nothing()
  self:write("file", "before")
  local attempts =
    { "echo x >file", "touch new", "rm file", "mv file moved", "mkdir folder", "ln -s a link" }
  for _, line in ipairs(attempts) do
    self:fails(scene.UNWRITABLE, "{}", line)
  end
  self:needs("python3")
  local refused = scene.UNWRITABLE .. "|Operation not permitted" -- by the filter, before ABI 3
  self:fails(refused, "{}", [[python3 -c 'import os; os.truncate("file", 0)']])
  self:fails(refused, "{}", [[python3 -c 'import os; os.open("file", os.O_RDONLY | os.O_TRUNC)']])
  lu.assertEquals(self:sh("ls; cat file"), "file\nbefore")
  self:succeeds(OPEN, "echo x >file")
end

function suite:test_a_write_outside_fails_with_a_hint()
  local path = self.outside .. "/a file"
  for _, line in ipairs({ "echo x >'%s'", "touch '%s'", "sh -c \"echo x >'%s'\"" }) do
    local result = self:fails(scene.UNWRITABLE, "workspace", line:format(path))
    lu.assertStrContains(result.hints[1], path)
    lu.assertStrContains(result.hints[1], "sandbox.write")
  end
  lu.assertFalse(self:exists(path))
  self:succeeds(sandbox(("write = { %q }"):format(self.outside)), ("echo x >'%s'"):format(path))
end

function suite:test_a_hint_does_not_advise_what_the_policy_has_already()
  for fields, words in pairs({
    ['write = { "build" }'] = "only if it exists",
    ['write = { "." }, protect = { "." }'] = "by sandbox.protect",
  }) do
    lu.assertStrContains(
      self:fails(scene.UNWRITABLE, sandbox(fields), "mkdir build").hints[1],
      words
    )
  end
end

function suite:test_a_path_that_would_mean_nothing_is_an_error()
  self:sh("mkdir build-1 '$HOME'; git init -q; git config core.hooksPath '$HOME/hooks'")
  for fields, words in pairs({
    ['hide = { "$HOME/secrets" }'] = "starts with a variable",
    ['protect = { "${PWD}/a" }'] = "starts with a variable",
    ['write = { "build-*" }'] = "sandbox.write: build-* is a pattern",
    ['read = { "/", "build-?" }'] = "sandbox.read: build-? is a pattern",
  }) do
    lu.assertStrContains(self:run(sandbox(fields), "true").message, words)
  end
  self:succeeds(sandbox('write = { "./$HOME" }'), "touch '$HOME/made'")
  self:succeeds("workspace", "true")
end

function suite:test_a_name_in_protect_is_a_glob_and_itself()
  self:sh("touch a.lock '[id].lock' i.lock")
  local policy = '{ sandbox = { write = { "." }, protect = { "[id].lock" } } }'
  self:succeeds(policy, "rm a.lock; ! rm '[id].lock' && ! rm i.lock")
  self:sh("git init -q 'a*'")
  self:succeeds("workspace", "true", { cwd = self:path("a*") })
end

function suite:test_links_do_not_lead_out_of_the_workspace()
  local target = self:write(self.outside .. "/target", "before")
  self:fails(scene.UNWRITABLE, "workspace", ("ln -s %s soft && echo x >soft"):format(target))
  self:fails(
    "Invalid cross-device link",
    "workspace",
    ("ln %s hard && echo x >hard"):format(target)
  )
  self:fails(scene.UNWRITABLE, "workspace", ("echo x >/proc/self/root%s"):format(target))
  lu.assertEquals(self:read(target), "before")
end

function suite:test_a_planted_link_grants_nothing()
  local policy = sandbox('write = { ".", "build" }')
  self:succeeds(policy, "ln -s " .. self.outside .. " build")
  local result = self:run(policy, "touch build/escaped")
  lu.assertEquals(result.status, "error")
  lu.assertStrContains(result.message, "through the link " .. self:path("build"))
  self:sh("rm build; mkdir real; ln -s real build")
  self:succeeds(policy, "touch build/fine")
  lu.assertEquals(self:run(sandbox('write = { "build" }'), "touch build/more").status, "error")
end

function suite:test_modes_outside_are_kept_or_the_result_says_otherwise()
  self:without_supervisor()
  local target = self:write(self.outside .. "/target", "")
  local result = self:run("workspace", "chmod 777 " .. target)
  local admitted = require("luaexec.base.tables").contains(result.sandbox.degraded, "metadata")
  lu.assertEquals(
    { result.ok, admitted },
    { scene.engine == "landlock", scene.engine == "landlock" }
  )
end

function suite:test_a_hidden_link_hides_its_target()
  self:write(self.outside .. "/dotfiles/ssh/id", "key")
  self:sh(("ln -s %s/dotfiles/ssh ~/.ssh"):format(self.outside))
  self:fails(
    "Permission denied",
    "readonly",
    ("cat ~/.ssh/id || cat %s/dotfiles/ssh/id"):format(self.outside)
  )
end

function suite:test_a_hidden_folder_hides_the_files_that_it_links_to()
  local dotfiles = self.outside .. "/dotfiles"
  self:write(dotfiles .. "/credentials", "key")
  self:write(dotfiles .. "/other", "plain")
  self:sh(("mkdir ~/.aws; ln -s %s/credentials %s /missing ~/.aws"):format(dotfiles, dotfiles))
  local line = ("cat ~/.aws/credentials %s/credentials %s/other"):format(dotfiles, dotfiles)
  lu.assertEquals(self:fails("Permission denied", "readonly", line).stdout, "plain")
end

function suite:test_globs_hide_at_any_depth()
  for _, path in ipairs({ "a.pem", "deep/er/b.pem", ".env", ".env.local", "deep/er/plain" }) do
    self:write(path, path .. "\n")
  end
  local policy = sandbox('hide = { "**/*.pem", ".env*" }')
  lu.assertEquals(
    self:fails("Permission denied", policy, "cat a.pem .env* deep/er/*").stdout,
    "deep/er/plain\n"
  )
end

function suite:test_hiding_inside_a_writable_tree_needs_namespaces_or_consent()
  self:without_supervisor()
  self:write(".env", "key")
  local fields = 'write = { "." }, hide = { ".env" }'
  local line = "cat .env || rm .env || mv .env x || echo x >.env"
  if scene.engine == "namespaces" then
    self:fails("Read-only file system", sandbox(fields), line)
  else
    lu.assertStrContains(self:run(sandbox(fields), line).message, "sandbox.on_unavailable")
    local _, result = self:succeeds(sandbox(fields .. ', on_unavailable = "warn"'), "true")
    lu.assertTableContains(result.sandbox.degraded, "hide")
    lu.assertStrContains(result.hints[1], "less confined")
  end
  lu.assertEquals(self:read(".env"), "key")
end

function suite:test_a_grant_below_a_hidden_or_protected_path_does_not_open_it()
  self:write("~/.ssh/keys/id", "key")
  self:write("locked/inner/file", "")
  local policy = [[{ extends = "readonly", sandbox = { hide = { "~/.ssh" },
    read = { "/", "~/.ssh/keys" }, write = { "~/.ssh/keys", "locked/inner" }, protect = { "locked" },
  } }]]
  self:fails(
    scene.UNWRITABLE,
    policy,
    "cat ~/.ssh/keys/id || touch ~/.ssh/keys/new || touch locked/inner/new"
  )
end

-- The host replaces or makes a hidden file while the command runs.
-- Succeeds once nothing of `paths` can be read.
local function until_unreadable(paths)
  local line = "for try in {1..500}; do cat %s 2>&- | grep -q . || exit 0; sleep 0.01; done; exit 1"
  return line:format(paths)
end

function suite:test_a_hidden_file_stays_hidden_when_the_host_replaces_it()
  self:write("~/.netrc", "old")
  local line = "touch started; until test -e replaced; do sleep 0.01; done; "
    .. until_unreadable("~/.netrc ~/.aws/credentials")
  local running = self:start({ "workspace", line })
  self:await("started")
  self:sh(
    "echo new >~/draft; mv ~/draft ~/.netrc; mkdir ~/.aws; echo new >~/.aws/credentials; touch replaced"
  )
  lu.assertEquals(running.wait().exit_code, 0)
end

function suite:test_a_hidden_folder_with_a_listed_socket_stays_hidden_when_the_host_replaces_it()
  self:needs_namespaces()
  self:write("~/.gnupg/key", "old")
  probe.listen(self, "AF_UNIX", ("%q"):format(self:path("~/.gnupg/agent")))
  local policy = '{ extends = "workspace", sandbox = { sockets = { "~/.gnupg/agent" } } }'
  local running = self:begin(policy, "a", "sleep 0.1", until_unreadable("~/.gnupg/key"))
  self:sh("rm -r ~/.gnupg; mkdir ~/.gnupg; echo new >~/.gnupg/key; touch a.go")
  lu.assertEquals(running.wait().exit_code, 0)
end

function suite:test_a_path_is_hidden_when_it_appears_though_descriptors_are_few()
  self:needs_namespaces()
  self:sh("mkdir ../outside/{100..249}")
  local policy = self:policy([[
    local hide = {}
    for number = 100, 249 do hide[#hide + 1] = ("../outside/%d/key"):format(number) end
    return { sandbox = { write = { "." }, hide = hide } }]])
  local line = "touch up; until test -e go; do sleep 0.01; done; "
    .. until_unreadable("../outside/249/key")
  local running =
    self:spawn({ "sh", "-c", 'ulimit -Sn 128; exec "$@"', "sh", scene.program, policy, line })
  self:await("up")
  self:sh("echo key >../outside/249/key; touch go")
  lu.assertEquals(running.wait().exit_code, 0)
end

function suite:test_a_usual_device_still_works_when_it_is_listed()
  local policy = '{ sandbox = { read = { "/", "/dev/null", "/dev/urandom" } } }'
  self:succeeds(policy, "head -c 1 /dev/urandom >/dev/null")
end

function suite:test_a_narrow_read_list_shows_only_that()
  local target = self:write(self.outside .. "/target", "outside")
  self:write("file", "inside")
  local system = 'read = { "/usr", "/bin", "/lib", "/lib64", %s }'
  lu.assertEquals(self:succeeds(sandbox(system:format('"."')), "cat file"), "inside")
  local result = self:fails(scene.UNREADABLE, sandbox(system:format('"."')), "cat " .. target)
  lu.assertStrContains(result.hints[1], "sandbox.read")
  self:fails(scene.UNREADABLE, sandbox(system:format("")), "cat " .. self:path("file"))
  self:fails(scene.UNWRITABLE, sandbox(system:format("")), "touch /new")
  self:succeeds(sandbox(system:format("")), "touch here && echo >/dev/null")
end

function suite:test_a_private_tmp_is_fresh_and_leaves_nothing()
  local made = self:succeeds("{}", "mktemp"):sub(1, -2)
  lu.assertFalse(self:exists(made))
  lu.assertEquals(self:succeeds("{}", 'ls -A "${TMPDIR:-/tmp}"'), "")
end

function suite:test_an_inherited_tmpdir_that_cannot_be_written_is_replaced()
  self:succeeds("{}", "mktemp", { env = { TMPDIR = self.outside } })
end

function suite:test_tmp_and_cache_last_and_belong_to_one_workspace()
  local files = '"${TMPDIR:-/tmp}/note" "$XDG_CACHE_HOME/note"'
  local paths =
    self:succeeds("workspace", "echo kept | tee " .. files .. " >/dev/null; echo " .. files)
  lu.assertEquals(self:succeeds("workspace", "cat " .. files), "kept\nkept\n")
  local elsewhere = { flags = { "-C", self.outside } }
  lu.assertEquals(
    self:fails("No such file or directory", "workspace", "cat " .. files .. " " .. paths, elsewhere).stdout,
    ""
  )
  lu.assertEquals(self:fails("Permission denied", scene.OPEN_HOME, "cat " .. paths).stdout, "")
  lu.assertEquals(self:sh("stat -c %a ~/.local/state/luaexec"), "700\n")
end

function suite:test_a_named_cache_is_apart_from_the_others()
  local policy = '{ sandbox = { cache = "%s" }, env = { set = { C = "{{cache}}" } } }'
  local path = self:succeeds(policy:format("one"), "echo x >$C/note; printf $C/note")
  self:succeeds(policy:format("one"), "cat " .. path)
  self:fails("No such file or directory", policy:format("two"), "cat $C/note || cat " .. path)
end

function suite:test_idle_state_expires()
  self:succeeds("workspace", "true")
  self:sh(
    "cd ~/.local/state/luaexec; mkdir -p 00aa/tmp 00bb; touch -d '31 days ago' 00aa; touch -d '29 days ago' 00bb"
  )
  self:succeeds("workspace", "mkdir other", { flags = { "-C", self.outside } })
  lu.assertEquals(self:sh("cd ~/.local/state/luaexec; ls -d 00??"), "00aa\n00bb\n")
  self:sh("touch -d '2 hours ago' ~/.local/state/luaexec/swept")
  self:succeeds("workspace", "true", { flags = { "-C", self.outside .. "/other" } })
  lu.assertEquals(self:sh("cd ~/.local/state/luaexec; ls -d 00??"), "00bb\n")
end

function suite:test_the_hosts_tmp_can_be_asked_for()
  local path = os.tmpname()
  self:defer(function()
    os.remove(path)
  end)
  self:run("{}", "echo private >" .. path)
  lu.assertEquals(self:read(path), "")
  self:succeeds(sandbox('tmp = "host"'), "echo shared >" .. path)
  lu.assertEquals(self:read(path), "shared\n")
end

function suite:test_tmp_size_is_enforced_or_listed()
  local result = self:run(sandbox('tmp_size = "1M"'), 'head -c 2M /dev/zero >"${TMPDIR:-/tmp}/big"')
  if scene.engine == "namespaces" then
    lu.assertStrContains(result.stderr, "No space left")
  else
    lu.assertTableContains(result.sandbox.degraded, "tmp_size")
  end
end

function suite:test_a_link_left_in_a_lasting_tmp_does_not_misplace_the_workspace()
  self:needs_namespaces()
  local parent = self:temporary_folder()
  self:sh(("mkdir %s/project"):format(parent))
  local there = { flags = { "-C", parent .. "/project" } }
  self:succeeds(
    "workspace",
    ("cd /; mv %s /tmp/moved; ln -s %s %s"):format(parent, self.outside, parent),
    there
  )
  self:succeeds("workspace", "touch made", there)
  lu.assertEquals(self:sh(("ls %s/project %s"):format(parent, self.outside)):match("made"), "made")
  lu.assertEquals(self:sh("ls -A " .. self.outside), "")
end

function suite:test_a_working_folder_has_to_be_readable()
  self:write("sub/file", "")
  lu.assertEquals(self:succeeds("{}", "pwd", { flags = { "--cwd", "sub" } }), self:path("sub\n"))
  self:succeeds("{}", "true", { flags = { "--cwd", "../outside" } })
  self:sh("ln -s ../outside escape")
  local narrow = sandbox('read = { "/usr", "/bin", "/lib", "/lib64", "." }')
  for _, cwd in ipairs({ "../outside", "escape", "/var" }) do
    local result = self:run(narrow, "true", { flags = { "--cwd", cwd } })
    lu.assertEquals(result.exit_status, 125)
    lu.assertStrContains(result.message, "outside the workspace")
  end
  lu.assertStrContains(
    self:run(sandbox('hide = { "sub" }'), "true", { flags = { "--cwd", "sub" } }).message,
    "hidden"
  )
end

function suite:test_a_folder_as_stdin_is_refused()
  self:write("~/.ssh/id", "key")
  local outcome =
    self:spawn({ "sh", "-c", [["$0" readonly 'cat /dev/stdin/.ssh/id' <~]], scene.program }).wait()
  lu.assertEquals({ outcome.exit_code, outcome.stdout }, { 125, "" })
end

function suite:test_a_file_as_stdin_cannot_be_changed_through_its_descriptor()
  self:sh("git init -q; echo outside >../outside/file")
  for _, path in ipairs({ ".git/config", "../outside/file" }) do
    local before = self:read(path)
    local script = [["$0" workspace 'cat; echo x >>/dev/stdin; truncate -s 1 /dev/stdin' <"$1"]]
    local outcome = self:spawn({ "sh", "-c", script, scene.program, path }).wait()
    lu.assertEquals({ outcome.stdout, self:read(path) }, { before, before })
  end
end

function suite:test_a_protected_file_as_stdin_arrives_whole_and_the_unread_rest_stays()
  self:sh("seq 100000 >list")
  local policy = self:policy('{ sandbox = { write = { "." }, protect = { "list" } } }')
  local function after(line)
    local script = [[{ "$0" "$1" "$2" | cksum; wc -l; } <list]]
    return self:spawn({ "sh", "-c", script, scene.program, policy, line }).wait().stdout
  end
  lu.assertEquals(after("cat"), self:sh("cksum <list") .. "0\n")
  lu.assertEquals(after("true"), self:sh("true | cksum") .. "100000\n")
  lu.assertEquals(after("read a; read b; echo $b"), self:sh("echo 2 | cksum") .. "99998\n")
end

function suite:test_a_running_command_takes_no_input_from_other_readers_of_its_stdin()
  self:sh("seq 100000 >list")
  local policy = self:policy('{ sandbox = { write = { "." }, protect = { "list" } } }')
  local script = [[exec 3<list
    "$0" "$1" 'touch began; until [ -e counted ]; do sleep 0.01; done' <&3 &
    until [ -e began ]; do sleep 0.01; done
    sleep 0.1; wc -l <&3; touch counted; wait; wc -l <&3]]
  local outcome = self:spawn({ "sh", "-c", script, scene.program, policy }).wait()
  lu.assertEquals(outcome.stdout, "100000\n0\n")
end

function suite:test_a_file_as_stdin_stays_a_file_where_it_may_be_written()
  self:write("file", "text")
  local script = [["$0" workspace 'test -f /dev/stdin' <file]]
  lu.assertEquals(self:spawn({ "sh", "-c", script, scene.program }).wait().exit_code, 0)
end

function suite:test_the_workspace_policy_refuses_the_home_folder()
  for _, folder in ipairs({ self.home, self.root, "/" }) do
    local result = self:run("workspace", "true", { flags = { "-C", folder } })
    lu.assertEquals(result.status, "error")
    lu.assertStrContains(result.message, "home folder")
  end
  local moving = '{ extends = "workspace", before = function(r) r.workspace = %q end }'
  lu.assertStrContains(self:run(moving:format("~"), "true").message, "home folder")
  self:succeeds(moving:format(self.outside), "touch made")
  self:sh("mkdir ~/project ../hom")
  self:succeeds("workspace", "true", { flags = { "-C", self:path("~/project") } })
  self:succeeds("workspace", "true", { flags = { "-C", "../hom" } })
end

return suite
