-- A sandbox that was built ahead is never used once it is out of date, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"
local start_server = require "support.server"

local suite = scene.suite()

local AGE = "cut -d' ' -f22 /proc/self/stat" -- when the first process was started, in ticks

function suite:warm_server(policy)
  local server = start_server(self, policy or "workspace")
  function server.run(command)
    return server:result(server:send("run", { command = command }))
  end
  server.run("true")
  server:at_rest()
  return server
end

function suite:test_an_idle_server_has_the_next_sandbox_ready()
  self:needs_namespaces()
  lu.skipIf(
    require("support.probe").landlock_abi < 9,
    "masks for the host's sockets are made afresh"
  )
  local server = self:warm_server()
  local now = tonumber(self:sh(AGE))
  lu.assertTrue(tonumber(server.run("exec " .. AGE).stdout) < now)
end

function suite:test_a_credential_store_that_appears_is_hidden_from_the_start()
  local server = self:warm_server()
  for _, change in ipairs({ "echo key >~/.netrc", "echo key >~/draft; mv ~/draft ~/.netrc" }) do
    self:sh(change)
    lu.assertEquals(server.run("read <~/.netrc && echo $REPLY").stdout, "")
    server:at_rest()
  end
end

function suite:test_a_repository_that_appears_or_is_reconfigured_is_protected()
  local server = self:warm_server()
  for _, change in ipairs({ "git init -q", "git config a.b c; git config a.b d" }) do
    self:sh(change)
    local before = self:read(".git/config")
    lu.assertEquals(
      { server.run("echo >>.git/config").status, self:read(".git/config") },
      { "failed", before }
    )
    server:at_rest()
  end
end

function suite:test_a_workspace_that_was_replaced_is_the_one_that_is_written()
  local server = self:warm_server()
  self:sh("mv ../workspace ../old; mkdir ../workspace")
  lu.assertTrue(server.run("touch made").ok)
  lu.assertEquals({ self:exists("made"), self:exists(self.root .. "/old/made") }, { true, false })
end

function suite:test_a_file_that_a_glob_now_matches_is_hidden()
  local server = self:warm_server('{ sandbox = { hide = { "*.pem" } } }')
  self:write("new.pem", "key")
  lu.assertEquals(server.run("cat new.pem").stdout, "")
end

function suite:test_other_settings_get_another_sandbox()
  local server = self:warm_server(
    '{ sandbox = { write = function(r) return r.command == "true" and { "." } or {} end } }'
  )
  lu.assertEquals(server.run("touch made").status, "failed")
end

function suite:test_one_session_calls_the_dev_server_that_another_started()
  self:needs_namespaces()
  self:needs("curl")
  self:write("index.html", "served")
  local server = self:warm_server()
  local serving = { cmd = "python3 -m http.server --bind 127.0.0.1 8000", yield_time_ms = 250 }
  lu.assertNotNil(
    server:result(server:send("tool", { name = "exec_command", arguments = serving })).data.session_id
  )
  local fetch =
    "curl -s --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:8000/"
  lu.assertEquals(server.run(fetch).stdout, "served")
end

return suite
