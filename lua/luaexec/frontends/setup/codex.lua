-- What Codex needs: the hooks; its user's trust in them, or it skips them without a word; and a rule
-- that lets luaexec out of Codex's own sandbox. That sandbox stays for whatever gets past the hook.
local agent = require "luaexec.frontends.hooks.agents.codex"
local core = require "luaexec.core"
local entries = require "luaexec.frontends.setup.entries"
local fail = require "luaexec.base.fail"
local input = require "luaexec.frontends.setup.codex_input"
local line = require "luaexec.frontends.hooks.line"
local paths = require "luaexec.base.paths"
local run_program = require "luaexec.frontends.run_program"
local survey = require "luaexec.frontends.setup.survey"
local tables = require "luaexec.base.tables"
local toml = require "luaexec.base.toml"

local RULE = [[
# Written by `luaexec setup codex`. This runs only what luaexec's hook has let through.
prefix_rule(pattern = %s, decision = "allow")
]]

local PROVIDER = "model_providers.scripted="
  .. '{name="scripted",base_url="%s/v1",wire_api="responses",env_key="MADE_UP"}'

local codex = { title = "Codex", dialect = "responses" }

---As Codex spells it, since that is a part of each hook's key.
function codex.settings()
  return (os.getenv("CODEX_HOME") and paths.resolve(agent.home()) or agent.home()) .. "/hooks.json"
end

---@param event string
---@return string
local function snake_case(event)
  return (event:gsub("(%l)(%u)", "%1_%2"):lower())
end

---@param place HookPlace
---@return string
local function key_of(place)
  local event = snake_case(place.event)
  return ("%s:%s:%d:%d"):format(codex.settings(), event, place.group - 1, place.index - 1)
end

---@param place HookPlace
---@return string as a TOML value
local function hash_of(place)
  local hook = { type = "command", command = place.hook.command, async = false }
  hook.timeout, hook.statusMessage = place.hook.timeout or 600, place.hook.statusMessage
  local identity =
    { event_name = snake_case(place.event), matcher = place.matcher, hooks = { hook } }
  local env = { PATH = "/usr/bin:/bin:" .. (os.getenv("PATH") or "") } -- a project's may be first
  local _, sum = run_program({ "sha256sum" }, { stdin = core.json.encode(identity), env = env })
  return ('"sha256:%s"'):format(sum:match("^%x+") or fail("sha256sum has failed"))
end

---@param contents string
---@param key string
---@return TomlStatement[] those of its table under hooks.state
local function statements_on(contents, key)
  local path, found = { "hooks", "state", key }, {}
  for _, statement in ipairs(toml.statements(contents)) do
    local depth = math.min(#statement.path, #path)
    if
      tables.equal({ table.unpack(statement.path, 1, depth) }, { table.unpack(path, 1, depth) })
    then
      if depth < #path and statement.value then
        fail("%s is written as one value; write it as a [table]", table.concat(statement.path, "."))
      end
      found[#found + 1] = depth == #path and statement or nil
    end
  end
  return found
end

---@param contents string
---@param key string
---@return string without that table, or the empty line that trust() has put before it
local function forget(contents, key)
  local found = statements_on(contents, key)
  for index = #found, 1, -1 do
    local head, tail = contents:sub(1, found[index].first - 1), contents:sub(found[index].last + 1)
    contents = (index == 1 and head:match("^(.*\n)\r?\n$") or head) .. tail
  end
  return contents
end

---@param contents string
---@param key string
---@param hash string
---@return string
local function trust(contents, key, hash)
  local found, newline = statements_on(contents, key), contents:match("\r?\n") or "\n"
  if #found == 2 and found[2].path[4] == "trusted_hash" and found[2].value == hash then
    return contents
  end
  contents = forget(contents, key)
  local lines =
    { ("[hooks.state.%s]"):format(core.json.encode(key)), "trusted_hash = " .. hash, "" }
  return contents .. (contents == "" and "" or newline) .. table.concat(lines, newline)
end

---@param contents string
---@param from string
---@param to string
---@return string
local function rename(contents, from, to)
  local header = from ~= to and statements_on(contents, from)[1]
  if not header or header.value then
    return contents
  end
  return contents:sub(1, header.name.first - 1)
    .. "hooks.state."
    .. core.json.encode(to)
    .. contents:sub(header.name.last + 1)
end

---@param contents string? of hooks.json
---@return HookPlace[] ours
---@return HookPlace[] others
local function hooks_in(contents)
  local ours, others = {}, {}
  for _, place in ipairs(entries.list(entries.read(contents))) do
    table.insert(entries.words_of(place.hook, "codex") and ours or others, place)
  end
  return ours, others
end

---The user's other hooks move up when one of ours goes, and their trust has to follow.
---@param contents string?
---@param earlier SetupChange[] the first is that of hooks.json
---@return string?
local function edit_config(contents, _, earlier)
  local old_ours, old_others = hooks_in(earlier[1].before)
  local ours, others = hooks_in(earlier[1].after)
  local lacking = contents and contents:find("[^\n]$") and (contents:match("\r?\n") or "\n") or ""
  local edited, hashes = (contents or "") .. lacking, {}
  for _, place in ipairs(ours) do
    hashes[key_of(place)] = hash_of(place)
  end
  for _, place in ipairs(old_ours) do
    edited = hashes[key_of(place)] and edited or forget(edited, key_of(place))
  end
  for index, place in ipairs(old_others) do
    edited = rename(edited, key_of(place), key_of(others[index]))
  end
  edited = (ours[1] and input.allow or input.restore)(edited)
  for _, place in ipairs(ours) do
    edited = trust(edited, key_of(place), hashes[key_of(place)])
  end
  edited = edited:sub(1, #edited - #lacking) -- a file with no newline at its end stays so
  return (edited:find("%S") or edited == contents) and edited or nil
end

function codex.files()
  local function rules(_, target)
    local pattern = tables.append(line.launcher(), { "hook", "run" })
    return target.words and RULE:format(core.json.encode(pattern))
  end
  return {
    { path = codex.settings(), edit = entries.edit, empty = entries.EMPTY },
    { path = agent.home() .. "/config.toml", edit = edit_config },
    { path = agent.home() .. "/rules/luaexec.rules", edit = rules },
  }
end

function codex.survey(workspace)
  local found = survey.new()
  found:needs_plain_json(codex.settings(), "comments", "trailing commas", "a byte order mark")
  for _, path in ipairs({ agent.home() .. "/config.toml", workspace .. "/.codex/config.toml" }) do
    local is_read, statements = pcall(toml.statements, survey.contents(path) or "")
    for _, statement in ipairs(is_read and statements or {}) do
      local name = table.concat(statement.path, ".")
      if
        statement.value == "false" and (name == "features.hooks" or name == "features.codex_hooks")
      then
        found:obstacle(path, name .. " is false")
      elseif statement.path[1] == "mcp_servers" then
        found:server(statement.path[2])
      end
    end
  end
  return found
end

function codex.trial(url)
  local argv = { "codex", "exec", "--ephemeral", "--skip-git-repo-check", "-m", "gpt-5.5" }
  tables.append(argv, { "-c", "model_provider=scripted", "-c", PROVIDER:format(url), "go" })
  return argv, { MADE_UP = "made-up" }
end

function codex.shell(command)
  return "exec_command", { cmd = command }
end

function codex.read(path)
  return "view_image", { path = path }
end

function codex.write(path, contents)
  local added = contents:gsub("[^\n]*\n", "+%0")
  return "apply_patch", ("*** Begin Patch\n*** Add File: %s\n%s*** End Patch"):format(path, added)
end

return codex
