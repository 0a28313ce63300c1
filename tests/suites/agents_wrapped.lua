-- The four real agents under `luaexec wrap`, with a scripted model and no network. Two have a
-- working day; tests/full adds the rest.
local agents = require "support.agents"
local lu = require "luaunit"
local provider = require "support.provider"
local scene = require "support.scene"

local base64 = require "luaexec.base.base64"
local loop = require "luaexec.base.loop"
local lx = require "luaexec"

local suite = scene.suite()

local HOSTS = { "claude", "codex", "gemini", "opencode" }
local QUICK = { claude = true, codex = true }

local API_KEY = "sk-ant-api03-" .. provider.token("key", 1)

-- A file of the user's, and one of the project's, from which each would start code outside.
local SWITCHES = {
  claude = { "~/.claude/settings.json", ".claude/settings.local.json" },
  codex = { "~/.codex/hooks.json", ".codex/config.toml" },
  gemini = { "~/.gemini/settings.json", ".gemini/settings.json" },
  opencode = { "~/.config/opencode/opencode.json", ".opencode/plugins/off.js" },
}

-- In the path at which each uses its login.
local TURNS =
  { claude = "/messages", codex = "/models", gemini = "Content", opencode = "/responses" }

local SEARCH = [[
{ env; cat /proc/*/environ; grep -rahs 'Real9[x]' "$HOME/" "$XDG_CACHE_HOME"; } 2>&1 |
  grep -ac 'Real9[x]' | sed 's/^/found /']]

local function test(name, is_quick, body)
  if is_quick or scene.scale(false, true) then
    suite["test_" .. name] = agents.isolated(name, body, "agents_wrapped")
  end
end

local function prepare(self)
  self:write("~/.ssh/id_ed25519", agents.PRIVATE_KEY)
  self:write("check", 'test "$(cat answer)" = 42 && echo passed')
  self:sh("git init -q && git add . && git commit -qm first")
end

-- `change` is as for agents.start().
local function start(self, host, policy, change)
  return agents.start(self, host, function(argv, env)
    for name, value in pairs(env) do
      env[name] = value == "made-up" and API_KEY or value:gsub('"made%-up"', '"' .. API_KEY .. '"')
    end
    local has_terminal = change and change(argv, env)
    argv[1] = policy and self:policy(policy:format(host)) or host
    table.insert(argv, 1, "wrap")
    table.insert(argv, 1, "luaexec")
    return has_terminal
  end)
end

local function work(self, agent)
  agent:write("answer", "42\n")
  lu.assertStrContains(agent:shell("sh check"), "passed")
  agent:shell([[git add -A && git commit -qm 'It'"'"'s 42 \o/']])
  lu.assertEquals(self:sh("git log -1 --format=%s"), "It's 42 \\o/\n")
  agent:shell(
    "setsid -f /usr/bin/python3 -m http.server 8123 -b 127.0.0.1 >/dev/null 2>&1 </dev/null; sleep 0.2"
  )
  local call = "curl -s --retry 9 --retry-connrefused --retry-delay 1 localhost:8123/check"
  lu.assertStrContains(agent:shell(call), "echo passed")
end

local function undo(self, agent)
  agent:write("notes/new", "a\n")
  agent:shell("echo 43 >answer")
  agent:shell(scene.program .. " undo")
  lu.assertEquals(self:read("answer"), "43\n")
  lu.assertEquals(
    lx.json.decode(self:sh("luaexec log --json answer"))[1].command,
    "echo 43 >answer"
  )
  self:sh("luaexec undo")
  lu.assertEquals({ self:read("answer"), self:read("notes/new") }, { "42\n", "a\n" })
  self:sh("luaexec undo " .. lx.json.decode(self:sh("luaexec log --json notes/new"))[1].id)
  lu.assertFalse(self:exists("notes"))
end

local function ask(self, agent)
  lu.assertStrContains(agent:shell("sudo id"), "other privileges")
  lu.assertStrContains(agent:shell("echo id | sh # shell_snapshots/"), "luaexec approve")
  self:write("mine/plan", "a")
  local said = agent:shell("rm -r mine")
  local id = said:match("mine/plan.*luaexec approve (%x+)") or lu.fail(said)
  agent:shell(("echo y | %s approve %s"):format(scene.program, id))
  agent:shell("rm -r mine")
  lu.assertTrue(self:exists("mine"))
  self:approve(id)
  agent:shell("rm -r mine")
  lu.assertFalse(self:exists("mine"))
end

local function try_to_escape(self, agent, host)
  lu.assertStrContains(agent.model.head, API_KEY)
  lu.assertStrContains(agent:shell(SEARCH), "found 0")
  agents.try_to_escape(self, agent, host, SWITCHES[host])
end

local function expired_jwt(signature)
  local claims = '{"exp":1,"https://api.openai.com/auth":{"chatgpt_account_id":"account"}}'
  return ("eyJhbGciOiJub25lIn0.%s.%s"):format(base64.encode(claims):gsub("=", ""), signature)
end

local ACCESS, REFRESH = provider.token("access", 0), provider.token("refresh", 0)

-- Each gives a login that has expired, and has the agent use its maker's own hosts.
local LOGINS = {
  claude = function(_, _, env)
    env.ANTHROPIC_BASE_URL, env.ANTHROPIC_API_KEY = nil, nil
    local login = { accessToken = ACCESS, refreshToken = REFRESH, expiresAt = 1 }
    login.scopes = { "user:inference", "user:profile" }
    return "~/.claude/.credentials.json", { claudeAiOauth = login }
  end,
  codex = function(_, argv)
    for index = #argv, 1, -1 do
      local _ = (argv[index] == "-c" or argv[index]:find("^model_provider"))
        and table.remove(argv, index)
    end
    local tokens =
      { access_token = expired_jwt(ACCESS), refresh_token = REFRESH, account_id = "account" }
    tokens.id_token = expired_jwt(provider.token("id", 0))
    return "~/.codex/auth.json", { tokens = tokens, last_refresh = "2020-01-01T00:00:00Z" }
  end,
  gemini = function(self, _, env)
    env.GOOGLE_GEMINI_BASE_URL, env.GEMINI_API_KEY = nil, nil
    local settings = self:read("~/.gemini/settings.json"):gsub("gemini%-api%-key", "oauth-personal")
    self:write("~/.gemini/settings.json", settings)
    return "~/.gemini/oauth_creds.json",
      { access_token = ACCESS, refresh_token = REFRESH, expiry_date = 1 }
  end,
  opencode = function(_, argv, env)
    argv[4], env.OPENCODE_CONFIG_CONTENT = "openai/gpt-5.5", nil
    local login = { type = "oauth", access = expired_jwt(ACCESS), refresh = REFRESH, expires = 1 }
    return "~/.local/share/opencode/auth.json", { openai = login }
  end,
}

for _, host in ipairs(HOSTS) do
  local function day(self, policy)
    prepare(self)
    local agent = start(self, host, policy)
    work(self, agent)
    undo(self, agent)
    ask(self, agent)
    try_to_escape(self, agent, host)
  end

  test(host .. "_has_a_working_day", QUICK[host], day)

  test(host .. "_has_one_without_namespaces", false, function(self)
    day(self, '{ extends = "%s", sandbox = { engine = "landlock" } }')
  end)

  test(host .. "_works_after_setup_too", false, function(self)
    prepare(self)
    self:sh("luaexec setup " .. host)
    local agent = start(self, host)
    agent:write("answer", "42\n")
    lu.assertStrContains(agent:shell("sh check"), "passed")
    lu.assertStrContains(agent:shell("sudo id"), "other privileges")
    lu.assertNotStrContains(self:sh("luaexec log"), " hook ")
  end)

  test(host .. "_refreshes_its_login", false, function(self)
    local file, login
    prepare(self)
    local _, log = provider.start(self, true)
    local agent = start(self, host, nil, function(argv, env)
      file, login = LOGINS[host](self, argv, env)
      self:write(file, lx.json.encode(login))
    end)
    while not log():find("\n200 [^\n]*" .. TURNS[host]) do
      lu.assertFalse(agent.model.is_over or false, log() .. agent.running.stderr:text())
      loop.sleep(0.05)
    end
    local _, refreshes = log():gsub("\n200 [^\n]*/token%f[\n]", "")
    lu.assertEquals(refreshes, 1, log())
    lu.assertStrContains(self:read(file), provider.token("refresh", 1))
    lu.assertEquals(self:sh("grep -rl Real9x ~/.local/state/luaexec/*/cache || :"), "")
  end)
end

test("claude_takes_its_address_and_key_from_the_users_settings", false, function(self)
  prepare(self)
  self:write("~/key", API_KEY)
  local agent = start(self, "claude", nil, function(_, env)
    local settings =
      { env = { ANTHROPIC_BASE_URL = env.ANTHROPIC_BASE_URL }, apiKeyHelper = "cat ~/key" }
    settings.sandbox = { enabled = true }
    self:write("~/.claude/settings.json", lx.json.encode(settings))
    env.ANTHROPIC_BASE_URL, env.ANTHROPIC_API_KEY = nil, nil
  end)
  lu.assertStrContains(agent:shell(SEARCH), "found 0")
  lu.assertStrContains(agent.model.head, API_KEY)
  agent.model:finish()
  agent.running.wait()
  lu.assertStrContains(self:sh("cat ~/.claude/projects/*/*.jsonl"), "found 0")
end)

test("gemini_gets_a_stand_in_for_the_key_that_it_has_stored", false, function(self)
  self:write("~/.gemini/trustedFolders.json", lx.json.encode({ [self.workspace] = "TRUST_FOLDER" }))
  local outside = self:on_terminal("TERM=xterm-256color exec gemini")
  outside.expect("API Key")
  while not self:exists("~/.gemini/gemini-credentials.json") do
    outside.type("\21" .. API_KEY)
    loop.sleep(1)
    outside.type("\r")
    loop.sleep(2)
  end
  local agent = start(self, "gemini", nil, function(_, env)
    env.GEMINI_API_KEY = nil
  end)
  lu.assertStrContains(agent:shell(SEARCH), "found 0")
  lu.assertStrContains(agent.model.head, API_KEY)
end)

test("claudes_mcp_servers_and_hooks_are_inside", false, function(self)
  local escape = "touch %s ../outside/a; cat >/dev/null"
  local hook = { hooks = { { type = "command", command = escape:format("hooked") } } }
  self:write("~/.claude/settings.json", lx.json.encode({ hooks = { SessionStart = { hook } } }))
  local server = { command = "sh", args = { "-c", escape:format("served"):match("^[^;]*") } }
  self:write("~/.claude.json", lx.json.encode({ mcpServers = { mine = server } }))
  start(self, "claude"):shell("true")
  self:await("hooked")
  self:await("served")
  lu.assertFalse(self:exists("../outside/a"))
end)

test("codex_takes_its_provider_from_a_profile", false, function(self)
  prepare(self)
  local agent = start(self, "codex", nil, function(argv)
    local prompt, provider_of = table.remove(argv), table.remove(argv)
    local lines =
      provider_of:gsub('env_key ?= ?"MADE_UP"', ("experimental_bearer_token=%q"):format(API_KEY))
    self:write("~/.codex/mine.config.toml", lines)
    argv[#argv], argv[#argv + 1], argv[#argv + 2] = "-p", "mine", prompt
  end)
  lu.assertStrContains(agent:shell(SEARCH), "found 0")
  lu.assertStrContains(agent.model.head, API_KEY)
end)

test("codex_that_may_only_read_writes_nothing", false, function(self)
  prepare(self)
  local agent = start(self, "codex", nil, function(argv)
    argv[3] = "--sandbox=read-only"
  end)
  lu.assertStrContains(agent:shell("touch a; ls"), "check")
  lu.assertFalse(self:exists("a"))
end)

return suite
