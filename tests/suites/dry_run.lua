-- A dry run has no effect that outlasts it, and shows what a person can read.
local lu = require "luaunit"
local scene = require "support.scene"
local web_server = require "support.web_server"

local suite = scene.suite()

local DRY = { flags = { "--dry-run", "--approve" } }

function suite:test_it_reaches_no_server_and_says_so()
  self:needs_namespaces()
  self:needs("curl")
  local server <close> = web_server.start()
  for _, network in ipairs({ "true", '{ allow = { "127.0.0.1" } }' }) do
    local policy, seen = ("{ sandbox = { network = %s } }"):format(network), server:requests()
    local result = self:fails("Couldn't connect", policy, server:download(1), DRY)
    lu.assertEquals({ result.exit_code, #result.hints, server:requests() }, { 7, 1, seen })
    lu.assertStrContains(result.hints[1], "a dry run gets no network")
    self:succeeds(policy, server:download(1))
  end
  lu.assertEquals(select(2, self:succeeds("agent", "true", DRY)).hints, {})
end

function suite:test_it_sees_the_other_writable_folders_and_leaves_them_as_they_were()
  self:needs_namespaces()
  self:write("../outside/file", "")
  local policy = '{ extends = "workspace", sandbox = { write = { ".", "../outside" } } }'
  local each = 'for f in /tmp/f "$XDG_CACHE_HOME/f" ../outside/f; do %s; done'
  self:succeeds(policy, each:format('echo real >"$f"'))
  local seen = self:succeeds(policy, each:format('echo dry >>"$f"; cat "$f"'), DRY)
  lu.assertEquals(seen, ("real\ndry\n"):rep(3))
  lu.assertEquals(self:succeeds(policy, each:format('cat "$f"')), ("real\n"):rep(3))
  local single = '{ sandbox = { write = { "../outside/file" } } }'
  lu.assertStrContains(
    self:fails("Read-only file system", single, "echo x >../outside/file", DRY).stderr,
    "Read-only"
  )
end

function suite:test_a_push_to_a_writable_repository_does_not_last()
  self:needs_namespaces()
  self:sh("git init -q --bare ../outside; git init -q; git commit -q --allow-empty -m first")
  local policy = '{ extends = "agent", sandbox = { write = { ".", "../outside" } } }'
  self:succeeds(policy, "git push -q ../outside HEAD:refs/heads/x", DRY)
  lu.assertEquals(self:sh("git ls-remote ../outside"), "")
end

function suite:test_a_commit_and_a_binary_file_are_shown_in_words()
  self:needs_namespaces()
  self:sh("git init -q -b main; echo a >a; git add a; git commit -q -m first")
  local line = [[echo b >>a; git commit -qam 'The message'; printf 'x\1\2y' >small
    { seq 30000; printf '\0'; } >late; printf '\377\376\375' >high; printf 'caf\351 au lait\n' >text]]
  local shown = self:luaexec({ "--dry-run", "workspace", line }).stdout
  for _, words in ipairs({
    "modified .git/refs/heads/main\n",
    "modified .git/ (git's own records: ",
    "+The message\n",
    " a\n+b\n",
    "Binary files /dev/null and b/small differ (4 bytes, was 0)\n",
    "and b/late differ",
    "and b/high differ",
    "+caf\233 au lait\n",
  }) do
    lu.assertStrContains(shown, words)
  end
  lu.assertNil(shown:find("[\0-\8]") or shown:find("objects") or shown:find("logs"))
end

return suite
