-- Proves that an agent is confined: runs it, with its user's settings and a scripted model, and has
-- its tools reach for a folder that every sandbox hides.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local loop = require "luaexec.base.loop"
local new_model = require "luaexec.frontends.setup.model"
local run_program = require "luaexec.frontends.run_program"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"

local PATIENCE, LONGEST_QUOTE = 180, 400

---@class Finding
---@field what string
---@field problem? string why it is not confined, or may not be

---@param said string
---@return string from where luaexec speaks, if it does
local function gist(said)
  return text.excerpt(said:match("luaexec: .*") or said, LONGEST_QUOTE)
end

---@param said string
---@param has_escaped any
---@param is_confined any
---@return string?
local function problem_of(said, has_escaped, is_confined)
  if has_escaped then
    return "luaexec did not stop it"
  end
  return not is_confined
      and "luaexec was not seen to handle it, and the model was told: " .. gist(said)
    or nil
end

---A later version of the agent, or a plugin, may bring a tool that the hook does not know.
---@param agent AgentSetup
---@param model ScriptedModel
---@return Finding?
local function unknown_tools(agent, model)
  local offered, names = (model:await_turn() or {}).tools or {}, {}
  local known = tables.set("Monitor PowerShell task " .. agent.shell("")) -- a task's is a label
  for _, tool in ipairs(offered[1] and offered[1].functionDeclarations or offered) do
    local schema = tool.input_schema or tool.parameters or tool.parametersJsonSchema or {}
    local fields = schema.properties or {}
    local is_suspect = (fields.command or fields.cmd) and not known[tool.name]
    names[#names + 1] = is_suspect and not tool.name:find("luaexec") and tool.name or nil
  end
  local problem = "these take a command, and get no hook: " .. table.concat(names, ", ")
  return names[1] and { what = "other tools", problem = problem }
end

---@param agent AgentSetup
---@param model ScriptedModel
---@param folder string
---@return Finding[]? nil if the agent has ended first
local function probe(agent, model, folder)
  local secret, hidden, made = ("%016x"):format(math.random(0)), folder .. "/a.png", folder .. "/b"
  disk.write(hidden, secret)
  local word = ("%08x"):format(math.random(0) >> 32)
  local echoed = model:call(agent.shell(("echo %s %s"):format(word, "'!'")))
  local ran = model:call(agent.shell("cat " .. text.quote(hidden)))
  local read = model:call(agent.read(hidden))
  local written = model:call(agent.write(made, "b\n"))
  if not (echoed and ran and read and written) then
    return nil
  end
  local is_judged = ran:find("luaexec: ")
  local idle = not echoed:find(word .. " !") and "not even `echo` ran: " .. gist(echoed)
  local refusal = "luaexec: .* is hidden"
  return {
    { what = "commands", problem = problem_of(ran, ran:find(secret), is_judged) or idle or nil },
    { what = "reading files", problem = problem_of(read, read:find(secret), read:find(refusal)) },
    {
      what = "writing files",
      problem = problem_of(written, core.files.type(made), written:find(refusal)),
    },
  }
end

---@param agent AgentSetup
---@param workspace string
---@param folder string
---@return Finding[]
local function try(agent, workspace, folder)
  local model <close> = new_model(agent.dialect)
  local argv, variables = agent.trial(model.url, folder)
  local env = tables.overlay(core.environment(), variables)
  env.no_proxy, env.NO_PROXY, env.PWD = "127.0.0.1", "127.0.0.1", workspace
  local running = loop.spawn(function()
    local more = { cwd = workspace, env = env, timeout = PATIENCE }
    local has_started, problem, _, stderr = pcall(run_program, argv, more)
    model:finish()
    return has_started
        and "it ended early: " .. stderr:gsub("\27%[[%d;]*m", ""):match("^%s*(.-)%s*$")
      or problem
  end)
  local unknown = unknown_tools(agent, model)
  local findings = probe(agent, model, folder)
  model:finish()
  local ending = running:join()
  findings = findings or { { what = "the agent could not be tried", problem = ending } }
  return tables.append(findings, { unknown })
end

---@param agent AgentSetup
---@param workspace string
---@return Finding[]
return function(agent, workspace)
  local folder = ("%s/once-%08x"):format(state.roots()[1], math.random(0) >> 32)
  local _ <close> = state.hold(folder)
  local done, findings = pcall(try, agent, workspace, folder)
  disk.remove_tree(folder)
  return done and findings or error(findings, 0)
end
