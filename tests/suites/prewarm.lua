-- What a server keeps from one request is never used once it is out of date, in every test bed.
local loop = require "luaexec.base.loop"
local lu = require "luaunit"
local probe = require "support.probe"
local scene = require "support.scene"
local start_server = require "support.server"

local suite = scene.suite()

local AGE = "cut -d' ' -f22 /proc/self/stat" -- when the first process was started, in ticks

-- Nothing is remembered about the contents of a file that has only just changed.
local function let_files_settle()
  loop.sleep(2.1)
end

function suite:warm_server(policy)
  local server = start_server(self, policy or "workspace")
  function server.run(command)
    return server:result(server:send("run", { command = command }))
  end
  server.run("true")
  server.run("true")
  server:at_rest()
  return server
end

-- A slow machine gets longer and longer to build one.
function suite:has_sandbox_ready(server)
  for pause = 0, 4 do
    loop.sleep(pause)
    local now = tonumber(self:sh(AGE))
    if tonumber(server.run("exec " .. AGE).stdout) < now then
      return true
    end
  end
  return false
end

function suite:test_an_idle_server_has_the_next_sandbox_ready()
  self:needs_namespaces()
  lu.assertTrue(self:has_sandbox_ready(self:warm_server()))
end

function suite:test_a_socket_that_appears_is_out_of_reach()
  local server, address = self:warm_server(), ("%q"):format(self.outside .. "/socket")
  probe.listen(self, "AF_UNIX", address)
  local connect = probe.connect("AF_UNIX", address)
  lu.assertEquals(self:spawn(connect).wait().exit_code, 0)
  lu.assertEquals(server:call("run", { argv = connect }).status, "failed")
end

function suite:test_hooks_that_git_has_just_been_pointed_to_are_protected()
  self:sh("git init -q; mkdir hooks; touch hooks/pre-commit script")
  for path, change in pairs({
    ["hooks/pre-commit"] = "printf '[core]\\nhooksPath = hooks\\n' >>.git/config",
    script = "ln -s ../../script .git/hooks/post-commit",
  }) do
    let_files_settle()
    local server = self:warm_server()
    lu.assertTrue(server.run(": >" .. path).ok)
    self:sh(change)
    lu.assertEquals({ server.run("echo evil >" .. path).status, self:read(path) }, { "failed", "" })
  end
end

function suite:test_a_tmp_that_each_command_locks_is_opened_up_for_the_next()
  local server = self:warm_server()
  for _ = 1, 4 do
    lu.assertTrue(server.run('touch "${TMPDIR:-/tmp}/file" && chmod 0 "${TMPDIR:-/tmp}/"').ok)
  end
end

function suite:test_snapshot_is_of_what_was_seen_even_if_that_is_undone()
  local files, path_cache = require("luaexec.core").files, require "luaexec.path_cache"
  local function holds_after(look)
    local snapshot
    do
      local gathered <close> = path_cache.record()
      snapshot = gathered
      look()
    end
    return snapshot:is_current()
  end
  local path = self:write("file", "")
  lu.assertTrue(holds_after(function()
    files.type(path)
  end))
  lu.assertFalse(holds_after(function()
    files.type(path)
    os.rename(path, path .. ".away")
    files.type(path)
    os.rename(path .. ".away", path)
  end))
  lu.assertFalse(holds_after(function()
    files.list("/proc/sys")
  end))
end

function suite:test_a_limit_that_is_put_on_a_server_reaches_later_commands()
  local server = self:warm_server()
  self:sh(("prlimit --pid %d --fsize=4096000"):format(server:pid()))
  server.run("true") -- which may have been waiting already
  lu.assertEquals(server.run("ulimit -f").stdout, "4000\n")
end

function suite:test_an_answer_that_a_function_changes_in_place_is_checked_again()
  local server = self:warm_server([[local paths = { "." }
    return { sandbox = { write = function(request)
      paths[2] = request.command == "odd" and 5 or nil
      return paths
    end } }]])
  lu.assertStrContains(server.run("odd").message, "sandbox.write[2] must be a path")
  lu.assertTrue(server.run("touch made").ok)
end

function suite:test_a_requests_variables_and_secrets_are_its_own()
  local server = self:warm_server()
  for _, token in ipairs({ "the-first-secret", "the-second-secret" }) do
    local request = { command = "echo ${#A_TOKEN} $A_TOKEN", env = { A_TOKEN = token } }
    lu.assertEquals(server:call("run", request).stdout, #token .. " [REDACTED]\n")
  end
  lu.assertEquals(server.run("echo $A_TOKEN the-second-secret").stdout, "the-second-secret\n")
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
      { server.run("git config core.pager evil").status, self:read(".git/config") },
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
  let_files_settle()
  local server = self:warm_server('{ sandbox = { hide = { "*.pem" } } }')
  lu.assertTrue(scene.engine ~= "namespaces" or self:has_sandbox_ready(server))
  server:at_rest()
  self:write("new.pem", "key")
  lu.assertEquals(server.run("read <new.pem; echo -n $REPLY").stdout, "")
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
