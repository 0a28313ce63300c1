-- What one command leaves behind must not weaken or break the next, in every test bed.
local lu = require "luaunit"
local probe = require "support.probe"
local scene = require "support.scene"

local suite = scene.suite()

function suite:test_a_link_planted_where_a_socket_was_shows_nothing()
  self:write("~/.ssh/id", "key")
  self:sh("ln -s ~/.ssh/id app.sock")
  local policy = '{ extends = "readonly", sandbox = { sockets = { "app.sock" } } }'
  lu.assertStrContains(self:run(policy, "cat ~/.ssh/id").message, "through the link")
end

function suite:test_a_folder_of_sockets_shows_only_its_sockets()
  self:needs_namespaces()
  self:write("~/.gnupg/run/token", "key")
  local address = ("%q"):format(self:path("~/.gnupg/run/agent"))
  probe.listen(self, "AF_UNIX", address)
  local policy = '{ extends = "readonly", sandbox = { sockets = { "~/.gnupg/run" } } }'
  self:succeeds(policy, probe.connect("AF_UNIX", address))
  self:fails("No such file or directory", policy, "cat ~/.gnupg/run/token")
end

function suite:test_a_folder_that_cannot_be_listed_does_not_switch_a_glob_off()
  self:needs_namespaces()
  self:write("sub/.env", "key")
  for _, mode in ipairs({ "311", "644", "0" }) do
    self:sh("chmod " .. mode .. " sub")
    local result = self:fails(
      "Permission denied",
      '{ sandbox = { write = { "." }, hide = { "**/.env" } } }',
      "chmod 755 sub; cat sub/.env"
    )
    lu.assertEquals(result.stdout, "")
  end
end

function suite:test_a_decoy_or_a_locked_folder_does_not_unprotect_a_submodule()
  self:sh(
    ("git init -q; git init -q %s; git -C %s commit -q --allow-empty -m first"):format(
      self.outside,
      self.outside
    )
  )
  self:sh(("git submodule add -q %s libs/foo"):format(self.outside))
  for _, trick in ipairs({ "touch .git/modules/libs/config", "chmod 311 .git/modules" }) do
    self:succeeds("workspace", trick)
    local result = self:run("workspace", "touch .git/modules/libs/foo/hooks/planted")
    lu.assertEquals(
      { result.ok, self:exists(".git/modules/libs/foo/hooks/planted") },
      { false, false },
      trick
    )
  end
end

function suite:test_hooks_behind_links_and_in_the_users_config_are_protected()
  self:write("scripts/check", "fine")
  self:sh([[git init -q; ln -s ../../scripts/check .git/hooks/pre-commit
    mkdir real; ln -s real hooks; git config --global core.hooksPath hooks]])
  for _, line in ipairs({
    "echo evil >scripts/check",
    "touch hooks/planted",
    "rm hooks && mkdir hooks",
  }) do
    self:fails(scene.PROTECTED, "workspace", line)
  end
  lu.assertEquals(self:sh("cat scripts/check; ls real; readlink hooks"), "finereal\n")
  self:succeeds("workspace", "touch scripts/other")
end

function suite:test_a_missing_path_stays_protected_when_commands_overlap()
  self:sh("git init -q")
  local first = self:begin("workspace", "first", "echo . >.git/commondir", "true")
  local second = self:begin("workspace", "second", "true", "echo evil >.git/commondir")
  self:write("first.go", "")
  first.wait()
  self:write("second.go", "")
  lu.assertEquals({ second.wait().exit_code, self:exists(".git/commondir") }, { 1, false })
end

function suite:test_the_state_folder_in_a_writable_tree_is_not_taken_for_tampering()
  self:without_supervisor()
  local policy = '{ extends = "readonly", sandbox = { write = { "~" }, on_unavailable = "warn" } }'
  self:succeeds(policy, "true")
  lu.assertEquals(
    self:fails("protected paths changed", policy, "echo x >~/.netrc.new; mv ~/.netrc.new ~/.netrc").tampered,
    { self:path("~/.netrc") }
  )
  lu.assertEquals(self:sh("ls ~/.local/state"), "luaexec\n")
end

function suite:test_a_hidden_file_in_shared_memory_stays_hidden()
  local folder = self:temporary_folder("/dev/shm")
  local secret = self:write(folder .. "/secret", "key")
  self:fails(
    scene.UNREADABLE,
    ('{ extends = "workspace", sandbox = { hide = { %q } } }'):format(secret),
    "cat " .. secret
  )
end

function suite:test_locking_the_lasting_folders_does_not_break_the_next_command()
  self:succeeds("workspace", 'chmod 0 "${TMPDIR:-/tmp}/" "$XDG_CACHE_HOME"')
  self:succeeds("workspace", 'mktemp && touch "$XDG_CACHE_HOME/made"')
end

function suite:test_a_writable_root_includes_a_workspace_under_tmp()
  self:needs_namespaces()
  local folder = self:temporary_folder()
  self:sh(("mkdir %s/project %s/tmp"):format(folder, folder))
  local options = { flags = { "-C", folder .. "/project" }, env = { TMPDIR = folder .. "/tmp" } }
  self:succeeds('{ sandbox = { write = { "/" } } }', "touch made && mktemp", options)
  lu.assertTrue(self:exists(folder .. "/project/made"))
end

function suite:test_replacing_a_protected_file_that_is_unreadable_is_noticed()
  self:sh("echo original >key; chmod 0 key")
  self:fails(
    scene.PROTECTED,
    '{ sandbox = { write = { "." }, protect = { "key" } } }',
    "rm -f key && echo evil >key && chmod 0 key"
  )
end

function suite:test_a_signal_that_would_end_luaexec_still_lets_it_put_back()
  self:sh("git init -q")
  local running = self:begin("workspace", "only", "echo evil >.git/commondir", "true")
  running.process:signal(10)
  lu.assertEquals({ running.wait().exit_code, self:exists(".git/commondir") }, { 130, false })
end

return suite
