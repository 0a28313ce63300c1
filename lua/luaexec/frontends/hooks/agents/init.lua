-- The agents that have hooks. Each module describes one's dialect.
local lazy = require "luaexec.base.lazy"

---An event, as an agent writes it.
---@class HookEvent
---@field hook_event_name string
---@field tool_name string
---@field tool_input table
---@field cwd string
---@field [string] any

---@class HookAnswer
---@field decision? Decision none leaves it to the agent
---@field reason? string
---@field input? table the tool's arguments, rewritten

---What an agent's tool does. One with no `access` runs `tool_input.command`.
---@class AgentTool
---@field access? "read"|"search"|"write" a search reads all that is below a folder
---@field paths? fun(input: table): any[] as the model wrote them
---@field may_show? fun(input: table, path: string, contents: string): boolean of a search, whether it
---could show a line of this file
---@field is_other? fun(input: table): boolean this call has nothing to judge
---@field refusal? string why it may not be used at all
---@field folder? string the argument that says where its command starts
---@field timeout? fun(input: table): number|false|nil how long its command may need

---@class Agent
---@field before string the event before a tool's call
---@field after string[] those after it
---@field home fun(): string its own folder
---@field settings string[] the paths in that which can switch the hook off
---@field instructions string[] those that its model may read, wherever they are linked to
---@field tools table<string, AgentTool>
---@field workspace fun(event: HookEvent): string?
---@field can_ask fun(event: HookEvent, commands?: SimpleCommand[]): boolean whether `ask` is sure to
---reach a person
---@field encode fun(answer: HookAnswer): table
---@field own_files fun(event: HookEvent, workspace: string): { folder: string, read: string[], write: string[] }[]
---what its file tools need for the agent itself, as patterns of paths in a folder
---@field restated? fun(event: HookEvent, commands: SimpleCommand[]): SimpleCommand[] those to repeat
---in the rewritten line, if it matches its user's rules against that
---@field judge? fun(commands: SimpleCommand[], workspace: string, line: string): Decision?, string?
---by those of the rules that it cannot match against that
---@field text_before? fun(response: table): any what it says that a file had just before its edit
---@field provides? [string, string] a program that its shell has, and a pattern for the path of its
---own file, which can act as that
---@field tells_every_end? boolean a call gets one of `after` even if it has failed or was declined
---@field keeps_folder? boolean a `cd` lasts to the next command
---@field fails_on_answers? boolean it takes grep's 1 for an error, once the line is rewritten

---@type table<string, Agent>
return {
  claude = lazy "luaexec.frontends.hooks.agents.claude",
  codex = lazy "luaexec.frontends.hooks.agents.codex",
  gemini = lazy "luaexec.frontends.hooks.agents.gemini",
  opencode = lazy "luaexec.frontends.hooks.agents.opencode",
}
