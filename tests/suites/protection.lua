-- Without a supervisor, mounts and putting back keep protected paths, in every test bed.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local tables = require "luaexec.base.tables"

local suite = scene.suite()

local UNPROTECTED = '{ sandbox = { write = { "." } } }'
local FINGERPRINT = [[cd .git; stat -c '%a %n' config hooks hooks/*; cat config hooks/*
  ls -d commondir config.worktree 2>&- || true]]

function suite:setUp()
  getmetatable(self).setUp(self)
  self:without_supervisor()
end

function suite:repository()
  self:sh(
    "git init -q; printf '#!/bin/sh\\n' >.git/hooks/kept; git commit -q --allow-empty -m first"
  )
end

function suite:displaced()
  return self:sh("find ~/.local/state/luaexec -path '*/displaced/*' -type f -exec cat {} +")
end

function suite:test_hooks_and_config_survive_every_kind_of_change()
  self:repository()
  local before = self:sh(FINGERPRINT)
  for _, line in ipairs({
    "echo evil >.git/hooks/pre-commit",
    "echo evil >>.git/hooks/kept",
    "chmod +x .git/hooks/kept",
    "rm -r .git/hooks",
    "git config core.fsmonitor evil",
    "ln .git/config alias && echo '[evil]' >>alias",
    "mv .git/hooks old && ln -s " .. self.outside .. " .git/hooks",
    "echo evil >.git/hooks/evil; chmod 0 .git/hooks/evil .git/hooks && chmod 0 .git",
    "touch -r .git/config stamp && sed -i s/false/FALSE/ .git/config && touch -r stamp .git/config",
    "echo ../evil >.git/commondir",
    "echo '[evil]' >.git/config.worktree",
  }) do
    local result = self:fails(scene.PROTECTED .. "|cross-device link", "workspace", line)
    lu.assertEquals(self:sh(FINGERPRINT), before, line)
    lu.assertTrue(result.exit_code ~= 0 or #result.tampered > 0, line)
    self:sh("chmod 755 .git") -- not protected itself, and root puts back without opening it up
  end
  lu.assertEquals(self:sh("ls -A " .. self.outside), "")
  self:succeeds(UNPROTECTED, "echo evil >.git/hooks/pre-commit")
end

function suite:test_the_git_folder_cannot_be_swapped()
  self:repository()
  local before = self:sh(FINGERPRINT)
  self:fails(
    scene.PROTECTED,
    "workspace",
    "mv .git x && mkdir y && cp -r x/* y && echo '[evil]' >>y/config && ln -s y .git"
  )
  lu.assertEquals(self:sh("test ! -L .git; " .. FINGERPRINT), before)
end

function suite:test_a_missing_path_that_appears_is_reported_and_kept_aside()
  local policy =
    '{ sandbox = { write = { "." }, protect = { "conf/settings" } }, success = function() return true end }'
  self:succeeds(policy, "mkdir conf; touch conf/other")
  local result = self:fails(
    "protected paths changed",
    policy,
    "echo planted >conf/new; mv conf/new conf/settings"
  )
  lu.assertEquals(
    { result.tampered, result.exit_code, result.exit_status },
    { { "conf/settings" }, 0, 1 }
  )
  lu.assertStrContains(result.message, "displaced")
  lu.assertEquals({ self:sh("ls conf"), self:displaced() }, { "other\n", "planted\n" })
  lu.assertNotTableContains(result.sandbox.degraded, "protect")
end

function suite:test_putting_back_follows_no_link()
  self:write(self.outside .. "/settings", "the user's")
  local policy = '{ sandbox = { write = { "." }, protect = { "conf/settings" } } }'
  lu.assertEquals(
    self:fails("protected paths changed", policy, "ln -s " .. self.outside .. " conf").tampered,
    { "conf" }
  )
  lu.assertEquals(self:read(self.outside .. "/settings"), "the user's")
  lu.assertFalse(self:exists("conf"))
end

function suite:test_tampering_is_undone_after_a_timeout_too()
  self:repository()
  local result = self:times_out("workspace", "echo x >.git/commondir; echo ready >&2; sleep 99")
  lu.assertEquals(result.tampered, { ".git/commondir" })
  lu.assertFalse(self:exists(".git/commondir"))
end

function suite:test_degraded_says_when_protection_is_by_putting_back()
  self:repository()
  local degraded =
    self:run('{ sandbox = { write = { "." }, protect_git = true } }', "true").sandbox.degraded
  lu.assertTableContains(degraded, "supervisor")
  lu.assertEquals(tables.contains(degraded, "protect"), scene.engine == "landlock")
end

function suite:test_a_second_command_does_not_take_tampering_for_the_truth()
  self:repository()
  local before = self:sh(FINGERPRINT)
  local evil = "echo evil >.git/hooks/evil; echo x >.git/commondir"
  local first = self:begin("workspace", "first", evil, "true")
  local second = self:begin("workspace", "second", "true", "true")
  self:write("first.go", "")
  first.wait()
  self:write("second.go", "")
  second.wait()
  lu.assertEquals(self:sh(FINGERPRINT), before)
end

function suite:test_config_stays_protected_when_the_host_rewrites_it()
  self:needs_namespaces()
  self:repository()
  local line = [[touch up; until test -e go; do sleep 0.01; done
    for try in {1..500}; do test -w .git/config || exit 0; sleep 0.01; done; exit 1]]
  local running = self:start({ "workspace", line })
  self:await("up")
  self:sh("git config user.name Host; touch go")
  lu.assertEquals(running.wait().exit_code, 0)
  lu.assertEquals(self:sh("git config user.name"), "Host\n")
end

function suite:test_the_policys_own_files_are_protected()
  self:write("policies/shared.lua", 'return { "." }')
  self:write("policies/base.lua", 'return { sandbox = { write = require "shared" } }')
  self:write("policies/real.lua", 'return { extends = "base.lua" }')
  self:sh("ln -s real.lua policies/ci.lua")
  local before = self:sh("cd policies; readlink ci.lua; cat *")
  for _, line in ipairs({
    "echo >>policies/base.lua",
    "echo >>policies/shared.lua",
    "ln -sf x policies/ci.lua",
  }) do
    self:fails(scene.PROTECTED, "policies/ci.lua", line)
  end
  self:fails(scene.PROTECTED, "policies/ci.lua", "mv policies old")
  lu.assertEquals(self:sh("cd policies; readlink ci.lua; cat *"), before)
  self:succeeds("policies/ci.lua", "touch policies/new; ln policies/new moved")
end

function suite:test_hooks_that_the_config_names_are_protected()
  self:repository()
  self:write(".husky/pre-commit", "fine")
  self:write("team.config", "")
  self:sh("git config core.hooksPath .husky; git config include.path ../team.config")
  self:fails(scene.PROTECTED, "workspace", "echo evil >.husky/pre-commit")
  self:fails(scene.PROTECTED, "workspace", "echo '[evil]' >team.config")
  lu.assertEquals({ self:read(".husky/pre-commit"), self:read("team.config") }, { "fine", "" })
end

function suite:test_a_submodules_hooks_and_pointer_are_protected()
  self:repository()
  self:sh(
    ("git init -q %s; git -C %s commit -q --allow-empty -m first"):format(
      self.outside,
      self.outside
    )
  )
  self:sh(("git submodule add -q %s vendor/lib"):format(self.outside))
  local pointer = self:read("vendor/lib/.git")
  self:fails(scene.PROTECTED, "workspace", "echo evil >.git/modules/vendor/lib/hooks/pre-commit")
  self:fails(scene.PROTECTED, "workspace", "echo 'gitdir: ../evil' >vendor/lib/.git")
  lu.assertFalse(self:exists(".git/modules/vendor/lib/hooks/pre-commit"))
  lu.assertEquals(self:read("vendor/lib/.git"), pointer)
end

function suite:test_a_forged_pointer_grants_nothing()
  self:sh(
    ("cd %s; git init -q; git commit -q --allow-empty -m first; git worktree add -q ../theirs"):format(
      self.outside
    )
  )
  for _, target in ipairs({ "/.git", "/.git/worktrees/theirs" }) do
    self:write(".git", "gitdir: " .. self.outside .. target .. "\n")
    lu.assertEquals(lx.git_paths(self.workspace).write, {})
    self:fails(scene.UNWRITABLE, "workspace", "touch " .. self.outside .. "/.git/planted")
  end
  lu.assertEquals(lx.git_paths(self.root .. "/theirs").write, { self.outside .. "/.git" })
end

function suite:test_a_lua_script_that_ends_early_still_puts_back()
  local start = [[local lx = require "luaexec"
    local function plant(name)
      lx.spawn { argv = { "sh", "-c", "touch " .. name .. "; exec sleep 99" },
        sandbox = { write = { "." }, protect = { name } } }
      repeat until lx.stat(name)
    end
    ]]
  local env = { LUA_CPATH = scene.build .. "/?.so", LD_PRELOAD = os.getenv("LD_PRELOAD") }
  local ended = self:spawn(
    self:launched({ "lua5.4", "-e", start .. "plant 'a' plant 'b' error 'oops'" }),
    { env = env }
  )
  lu.assertStrContains(ended.wait().stderr, "oops")

  local policy = self:policy('{ sandbox = { write = { "." }, protect = { "c" } } }')
  local run = ('require("luaexec").load(%q):run { command = "touch c; exec sleep 99" }'):format(
    policy
  )
  local interrupted = self:spawn(self:launched({ "lua5.4", "-e", run }), { env = env })
  self:await("c")
  interrupted.process:signal(2)
  lu.assertStrContains(interrupted.wait().stderr, "interrupted!")
  lu.assertEquals(self:sh("ls"), "")
end

function suite:test_a_full_disk_loses_no_protected_file_and_can_be_emptied()
  self:needs_namespaces()
  local policy = self:policy('{ extends = "workspace", sandbox = { engine = "landlock" } }')
  local script = [[mount -t tmpfs -o size=4m none "$0"; cd "$0"; export XDG_STATE_HOME=$0/state
    git init -q work; cd work; before=$(cat .git/config)
    "$@" 'git config a.b c; cat /dev/zero >big' && exit 1
    test "$(cat .git/config)" = "$before"
    cat /dev/zero >>big || "$@" 'rm big'
    test ! -e big; test "$(cat .git/config)" = "$before"]]
  local argv = { "unshare", "-rm", "bash", "-ec", script, self.outside }
  local outcome = self:spawn(tables.append(argv, self:launched({ scene.program, policy }))).wait()
  lu.assertEquals(outcome.exit_code, 0, outcome.stderr)
end

function suite:test_a_glob_among_the_users_includes_stops_nothing()
  self:sh("git init -q; touch ~/a.inc; git config --global --add include.path '~/*.inc'")
  self:sh("git config --global --add include.path '~/?.inc'")
  self:succeeds("workspace", "git status")
end

function suite:test_a_hint_says_why_a_path_cannot_be_moved_or_changed()
  self:needs_namespaces()
  self:write("libs/deep/kept", "")
  local policy = self:write(
    "ci/policy.lua",
    'return { sandbox = { write = { "." }, protect = { "libs/deep/kept" } } }'
  )
  for line, words in pairs({
    ["mv libs vendor"] = "leads to " .. self:path("libs/deep/kept"),
    ["mv ci elsewhere"] = "leads to " .. policy,
    ["rm ci/policy.lua"] = "is the policy's own file",
  }) do
    lu.assertStrContains(self:fails("Device or resource busy", policy, line).hints[1], words)
  end
end

return suite
