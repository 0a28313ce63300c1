-- What opencode needs: a plugin that puts each call to the hook, and a shell that runs what
-- that has left. The command itself is not rewritten, so opencode's own rules see it as it is.
local agent = require "luaexec.frontends.hooks.agents.opencode"
local core = require "luaexec.core"
local entries = require "luaexec.frontends.setup.entries"
local line = require "luaexec.frontends.hooks.line"
local survey = require "luaexec.frontends.setup.survey"

local PLUGIN = [[
// Written by `luaexec setup opencode`.
import { spawn } from "node:child_process";

const HOOK = %s;
const SHELL = %s;
const TOOLS = { before: new RegExp(%s), after: new RegExp(%s) };

function consult(event) {
  return new Promise((resolve, reject) => {
    const child = spawn("/bin/sh", ["-c", HOOK]);
    const said = { stdout: "", stderr: "" };
    for (const stream in said) {
      child[stream].setEncoding("utf8").on("data", (text) => (said[stream] += text));
    }
    child.on("error", reject).on("close", (status) => {
      if (status === 0) resolve(said.stdout);
      else reject(new Error(said.stderr || "luaexec: the hook failed"));
    });
    child.stdin.on("error", () => {}).end(JSON.stringify(event));
  });
}

export const Luaexec = async ({ directory }) => {
  const calls = new Map(); // never emptied: a command that is not found here is the user's own
  let settings, usual;

  async function tell(name, { tool, sessionID, callID }, input) {
    if (!TOOLS[name === "PreToolUse" ? "before" : "after"].test(tool)) return {};
    const call = { tool_name: tool, tool_input: input, session_id: sessionID, tool_use_id: callID };
    const printed = await consult({ ...call, hook_event_name: name, cwd: directory });
    return printed ? JSON.parse(printed).hookSpecificOutput : {};
  }

  return {
    config: async (given) => {
      if (given.shell !== SHELL) usual = given.shell;
      settings = Object.assign(given, { shell: SHELL });
    },
    "tool.execute.before": async (call, { args }) => {
      // Should a tool that the hook does not know start a shell, `hook run` refuses this ID.
      if (!TOOLS.before.test(call.tool)) calls.set(`${call.sessionID} ${call.callID}`, "unknown");
      const answer = await tell("PreToolUse", call, args);
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
      if (!answer.updatedInput) return;
      if (settings?.shell !== SHELL) throw new Error("luaexec: another plugin has set the shell");
      const [, id] = answer.updatedInput.command.match(/ hook run (\w+) /);
      calls.set(`${call.sessionID} ${call.callID}`, id);
    },
    "shell.env": async (call, { env }) => {
      env.LUAEXEC_CALL = calls.get(`${call.sessionID} ${call.callID}`) ?? "";
      env.LUAEXEC_SHELL = usual ?? "";
    },
    "tool.execute.after": (call) => tell("PostToolUse", call, call.args),
    event: async ({ event }) => {
      const part = event.type === "message.part.updated" && event.properties.part;
      if (part?.state?.status !== "error") return;
      await tell("PostToolUseFailure", part, part.state.input).catch(() => {});
    },
  };
};
]]

local SHELL = [[
#!/bin/sh
# Written by `luaexec setup opencode`. A model's command comes with the ID that the hook gave
# it, and what you type yourself does not.
call=$LUAEXEC_CALL usual=${LUAEXEC_SHELL:-${SHELL:-/bin/sh}}
unset LUAEXEC_CALL LUAEXEC_SHELL
[ -z "$call" ] || exec %s hook run "$call" "$2"
exec "$usual" "$@"
]]

local opencode = { title = "opencode", dialect = "messages" }

---@return string
local function plugin_path()
  return agent.home() .. "/plugins/luaexec.js"
end

function opencode.words()
  local written = (survey.contents(plugin_path()) or ""):match('\nconst HOOK = (".-");\r?\n')
  return written and (entries.words_of({ command = core.json.decode(written) }, "opencode"))
end

function opencode.files()
  local shell, encode = agent.home() .. "/luaexec-shell", core.json.encode
  local function plugin(_, target)
    local tools = entries.matchers("opencode")
    return target.words
      and PLUGIN:format(
        encode(entries.command(target)),
        encode(shell),
        encode(tools.PreToolUse),
        encode(tools.PostToolUse)
      )
  end
  local function script(_, target)
    return target.words and SHELL:format(line.quote(line.program()))
  end
  return {
    { path = plugin_path(), edit = plugin },
    { path = shell, edit = script, is_program = true },
  }
end

function opencode.survey(workspace)
  local found = survey.new()
  for _, folder in ipairs({ agent.home(), workspace }) do
    found:servers(folder .. "/opencode.json", "mcp")
    found:servers(folder .. "/opencode.jsonc", "mcp")
  end
  return found
end

function opencode.trial(url)
  local provider = {
    npm = "@ai-sdk/anthropic",
    options = { baseURL = url .. "/v1", apiKey = "made-up" },
    models = { model = { name = "model" } },
  }
  local settings = { provider = { scripted = provider }, enabled_providers = { "scripted" } }
  settings.permission = { external_directory = "allow", bash = "allow", edit = "allow" }
  settings.small_model, settings.share = "scripted/model", "disabled"
  local env = { OPENCODE_CONFIG_CONTENT = core.json.encode(settings) }
  env.OPENCODE_DISABLE_MODELS_FETCH, env.OPENCODE_DISABLE_AUTOUPDATE = "1", "1"
  env.npm_config_fetch_retries = "0" -- it waits for a package, which this one does not need
  return { "opencode", "run", "-m", "scripted/model", "go" }, env
end

function opencode.shell(command)
  return "bash", { command = command, description = "Run a command" }
end

function opencode.read(path)
  return "read", { filePath = path }
end

function opencode.write(path, contents)
  return "write", { filePath = path, content = contents }
end

return opencode
