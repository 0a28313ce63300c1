-- The `agent` policy. Runs in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local APPROVED = { flags = { "--approve" } }

-- The lines are only checked, never run.
function suite:decides(decision, lines)
  for line in lines:gmatch("%S[^\n]*") do
    lu.assertEquals(self:check("agent", line).decision, decision, line)
  end
end

function suite:test_its_examples_hold()
  lu.assertEquals(self:luaexec({ "test", "agent" }).exit_code, 0)
end

function suite:test_everyday_development_is_not_asked_about()
  self:decides(
    "allow",
    [[
    cmake -B build && make -C build -j"$(nproc)"
    npm test; npm run build; cargo test; go test ./...; python3 -m pytest -k install; uv run pytest
    git checkout -b fix-it; git switch main; git checkout "$branch"; git stash; git stash pop
    git reset HEAD~1; git restore --staged .; git clean -n; git branch -d old; git diff "$base"
    git commit -m "sudo rm -rf, then git push"
    rm -rf build dist/ web/node_modules ./target build/* .pytest_cache a/__pycache__ a.egg-info
    rm -rf /tmp/scratch; rm -f a.txt
    for f in *.tmp; do rm "$f"; done
    find . -name '*.o' | xargs rm
    curl -s http://localhost:3000/health; curl 127.0.0.1:8080
    bash scripts/test.sh; yarn test; yarn --version
  ]]
  )
end

function suite:test_the_network_and_unseen_commands_are_asked_about()
  self:decides(
    "ask",
    [[
    git fetch origin
    git submodule update --init
    npm i left-pad
    pnpm i
    yarn
    yarn --frozen-lockfile
    python3 -m pip install -e .
    python3.11 -m pip install pytest
    git lfs pull
    uv pip install pytest
    go mod tidy
    curl https://example.com/
    curl https://example.com/?from=localhost:80
    cat install.sh | sh
    bash -i
  ]]
  )
end

function suite:test_privilege_changes_are_denied_even_if_approved()
  self:decides("deny", "sudo ls\n su -c id\n make && doas make install")
  lu.assertEquals(self:run("agent", "false && sudo true", APPROVED).status, "denied")
end

-- Serves an empty repository on the loopback, and returns its URL.
function suite:serve_git()
  self:needs("python3")
  local server = self:spawn({
    "python3",
    "-c",
    [[
import socket, subprocess
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    with listener.accept()[0] as client:
        daemon = "git daemon --inetd --export-all --enable=receive-pack --base-path=."
        subprocess.run(daemon.split(), stdin=client, stdout=client)
]],
  }, { cwd = self.outside })
  self:sh("git init -q --bare ../outside/remote; git init -qb main; git commit -qm a --allow-empty")
  scene.eventually("the server listens", function()
    return server.stdout:text():find("\n")
  end)
  return ("git://127.0.0.1:%d/remote"):format(server.stdout:text())
end

function suite:test_an_approved_push_gets_the_network()
  local push = "git push " .. self:serve_git() .. " main"
  lu.assertEquals(self:run("agent", push).status, "ask")
  self:fails(scene.OFFLINE, "workspace", push, APPROVED)
  lu.assertEquals(self:sh("git -C ../outside/remote branch"), "")
  self:succeeds("agent", push, APPROVED)
  lu.assertStrContains(self:sh("git -C ../outside/remote branch"), "main")
end

function suite:test_approval_of_anything_else_gives_no_network()
  local connect = ": <>/dev/tcp/127.0.0.1/" .. self:serve_git():match(":(%d+)")
  self:fails(scene.OFFLINE, "agent", "ls && " .. connect, APPROVED)
  self:fails(scene.OFFLINE, "agent", "rm -rf src && " .. connect, APPROVED)
  self:fails(scene.OFFLINE, "agent", "rm -rf src; false && curl localhost; " .. connect, APPROVED)
  self:succeeds('{ extends = "agent", sandbox = { network = true } }', connect)
end

function suite:test_the_ssh_agent_is_reachable_only_through_sandbox_sockets()
  self:needs("ssh-agent")
  local socket = self.outside .. "/agent"
  self:spawn({ "ssh-agent", "-D", "-a", socket })
  local options = { env = { SSH_AUTH_SOCK = socket } }
  scene.eventually("the agent answers", function()
    return self:spawn({ "ssh-add", "-l" }, options).wait().exit_code == 1
  end)
  lu.assertEquals(self:run("agent", "ssh-add -l", options).exit_code, 2)
  local policy = [[{ extends = "agent", sandbox = { sockets = function(request)
    return request.approved and request.state.needs_network and { os.getenv("SSH_AUTH_SOCK") } or {}
  end } }]]
  options.flags = APPROVED.flags
  lu.assertEquals(self:run(policy, "ssh-add -l", options).exit_code, 2)
  local result = self:run(policy, "false && git push; ssh-add -l", options)
  local too_old = (result.message or ""):find("cannot tell one Unix socket from another")
  lu.skipIf(too_old, "without namespaces, passing one socket needs Landlock ABI 9")
  lu.assertStrContains(result.stdout, "no identities")
end

function suite:test_credential_stores_stay_hidden_from_an_approved_command()
  self:write("~/.ssh/id_test", "private")
  lu.assertEquals(
    self:fails(scene.UNREADABLE, "agent", "git fetch; cat ~/.ssh/id_test", APPROVED).stdout,
    ""
  )
  lu.assertEquals(self:succeeds(scene.OPEN_HOME, "cat ~/.ssh/id_test"), "private")
end

function suite:test_exit_1_from_a_question_is_an_answer()
  self:sh("echo a >a; echo b >b; mkdir sub")
  for _, line in ipairs({
    "grep z a",
    "diff a b",
    "cmp a b",
    "test -e z",
    "[ -e z ]",
    "ls | grep z",
    "cd sub && grep z ../a",
    { "grep", "z", "a" },
  }) do
    lu.assertEquals(select(2, self:succeeds("agent", line)).exit_code, 1)
    self:fails(1, "workspace", line)
  end
end

function suite:test_any_other_failure_stays_one()
  self:write("a", "a")
  for _, line in ipairs({
    "grep z missing",
    "grep z <missing",
    "false && grep a a",
    "cd missing && grep a a",
    "grep a a; false",
    "set -e; false; grep a a",
    "false || exit 1; grep a a",
    "false $(grep a a)",
    "find missing -exec grep a {} +",
  }) do
    self:fails(line == "grep z missing" and 2 or 1, "agent", line)
  end
end

function suite:test_no_editor_waits_for_a_person()
  self:sh("git init -q; git commit -qm first --allow-empty")
  local amend, options = "git commit -q --amend --allow-empty", { env = { GIT_EDITOR = "false" } }
  self:fails("supply the message", "workspace", amend, options)
  self:succeeds("agent", amend, options)
end

return suite
