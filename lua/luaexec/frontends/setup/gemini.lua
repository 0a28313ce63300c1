-- What Gemini CLI needs: the hooks, and a rule that spares luaexec's own part of a line a prompt.
-- It skips the hooks in its settings in a folder that it does not trust, and those of an extension
-- under `--extensions`. So they are in both, and it runs them once.
local agent = require "luaexec.frontends.hooks.agents.gemini"
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local entries = require "luaexec.frontends.setup.entries"
local line = require "luaexec.frontends.hooks.line"
local must = require "luaexec.base.must"
local paths = require "luaexec.base.paths"
local survey = require "luaexec.frontends.setup.survey"
local tables = require "luaexec.base.tables"

local RULE = [=[
# Written by `luaexec setup gemini`. The first command runs only what luaexec's hook has let
# through. The model's own commands stand in the same line, and your other rules decide about those.
[[rule]]
toolName = "run_shell_command"
commandPrefix = [%s, "exit", "false"]
decision = "allow"
priority = 999
modes = ["default", "autoEdit", "yolo"]
allowRedirection = true
allowCommandSubstitution = true
]=]

local MANIFEST = '{ "name": "luaexec", "version": "1.0.0" }\n'

local gemini = { title = "Gemini CLI", dialect = "gemini" }

function gemini.settings()
  return agent.home() .. "/settings.json"
end

function gemini.files()
  local extension = agent.home() .. "/extensions/luaexec"
  local function rule(_, target)
    return target.words and RULE:format(core.json.encode(line.quote(line.program()) .. " hook run"))
  end
  local function manifest(_, target)
    return target.words and MANIFEST
  end
  return {
    { path = gemini.settings(), edit = entries.edit, empty = entries.EMPTY },
    { path = extension .. "/gemini-extension.json", edit = manifest, folder = extension },
    {
      path = extension .. "/hooks/hooks.json",
      edit = entries.edit,
      empty = entries.EMPTY,
      folder = extension,
    },
    { path = agent.home() .. "/policies/luaexec.toml", edit = rule },
  }
end

function gemini.survey(workspace)
  local found = survey.new()
  found:needs_plain_json(gemini.settings(), "trailing commas", "a byte order mark")
  for _, folder in ipairs({ agent.home(), workspace .. "/.gemini", "/etc/gemini-cli" }) do
    found:switch(folder .. "/settings.json", false, "hooksConfig", "enabled")
    found:switch(folder .. "/settings.json", true, "tools", "sandbox")
    found:servers(folder .. "/settings.json", "mcpServers")
  end
  return found
end

---Only its settings can say how it logs in. So it gets a home of links to the real one, with a copy
---of the settings that differs in that.
---@param home string
local function mirror(home)
  local own, real = disk.make_folders(home .. "/.gemini"), paths.resolve(agent.home())
  for name in pairs(core.files.list(real) or {}) do
    if not tables.set("settings.json tmp history projects.json")[name] then
      must(core.files.make_link(own .. "/" .. name, real .. "/" .. name))
    end
  end
  local document = entries.read(survey.contents(gemini.settings()))
  local security = tables.overlay(
    document.root.value.security or {},
    { auth = { selectedType = "gemini-api-key" } }
  )
  document = document:append(document.root, '"security": ' .. core.json.encode(security))
  disk.write(own .. "/settings.json", document.text)
end

function gemini.trial(url, folder)
  mirror(folder .. "/home")
  local env = { GOOGLE_GEMINI_BASE_URL = url, GEMINI_API_KEY = "made-up" }
  env.GEMINI_CLI_HOME, env.GEMINI_CLI_TRUST_WORKSPACE = folder .. "/home", "true"
  local argv = { "gemini", "-y", "-m", "gemini-2.5-pro", "--allowed-mcp-server-names", "none" }
  return tables.append(argv, { "--include-directories", folder, "-p", "go" }), env
end

function gemini.shell(command)
  return "run_shell_command", { command = command }
end

function gemini.read(path)
  return "read_file", { file_path = path }
end

function gemini.write(path, contents)
  return "write_file", { file_path = path, content = contents }
end

return gemini
