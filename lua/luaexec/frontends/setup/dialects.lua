-- As little of three model APIs as it takes to have an agent call a tool.
local core = require "luaexec.core"

local json = core.json

---@class ToolCall
---@field id string
---@field name string
---@field arguments table|string

---@class Dialect
---@field path string a pattern for the requests that ask for the model's next turn
---@field offers_tools fun(body: table): any false for a side question, such as for a title
---@field result fun(body: table, id: string): any that of the call, if the body has it
---@field reply fun(call: ToolCall?): table[] the stream's events; without a call, the model is done

---@param list any
---@return table
local function items(list)
  return type(list) == "table" and list or {}
end

local messages = { path = "/messages%f[?\0]" }

function messages.offers_tools(body)
  return items(body.tools)[1]
end

function messages.result(body, id)
  for _, message in ipairs(body.messages) do
    for _, block in ipairs(items(message.content)) do
      if block.tool_use_id == id then
        return block.content or ""
      end
    end
  end
end

function messages.reply(call)
  local usage = { input_tokens = 1, output_tokens = 1 }
  local message = { id = ("msg_%x"):format(math.random(0)), type = "message", role = "assistant" }
  message.model, message.content, message.usage = "scripted", json.list(), usage
  local block = call and { type = "tool_use", id = call.id, name = call.name, input = {} }
    or { type = "text", text = "" }
  local delta = call and { type = "input_json_delta", partial_json = json.encode(call.arguments) }
    or { type = "text_delta", text = "Done." }
  return {
    { type = "message_start", message = message },
    { type = "content_block_start", index = 0, content_block = block },
    { type = "content_block_delta", index = 0, delta = delta },
    { type = "content_block_stop", index = 0 },
    {
      type = "message_delta",
      delta = { stop_reason = call and "tool_use" or "end_turn" },
      usage = usage,
    },
    { type = "message_stop" },
  }
end

local responses = { path = "/responses$" }

function responses.offers_tools(body)
  return items(body.tools)[1] and not items(body.text).format
end

function responses.result(body, id)
  for _, item in ipairs(body.input) do
    if item.call_id == id and item.output then
      return item.output
    end
  end
end

---@param call ToolCall
---@return table
local function call_item(call)
  local namespace, name = call.name:match("^(.*)%.(.*)$")
  local item = { call_id = call.id, namespace = namespace, name = name or call.name }
  if type(call.arguments) == "string" then
    item.type, item.input = "custom_tool_call", call.arguments
  else
    item.type, item.arguments = "function_call", json.encode(call.arguments)
  end
  return item
end

function responses.reply(call)
  local response = { id = ("resp_%x"):format(math.random(0)) }
  local item = call and call_item(call)
    or {
      type = "message",
      role = "assistant",
      content = { { type = "output_text", text = "Done." } },
    }
  return {
    { type = "response.created", response = response },
    { type = "response.output_item.done", item = item },
    { type = "response.completed", response = response },
  }
end

local gemini = { path = ":streamGenerateContent", offers_tools = messages.offers_tools }

function gemini.result(body, id)
  for _, content in ipairs(body.contents) do
    for _, part in ipairs(items(content.parts)) do
      local answer = items(part.functionResponse)
      if (answer.id or ""):sub(-#id) == id then
        return answer.response.error or answer.response.output or answer.response
      end
    end
  end
end

function gemini.reply(call)
  local part = call and { functionCall = { id = call.id, name = call.name, args = call.arguments } }
    or { text = "Done." }
  return {
    { candidates = { { content = { role = "model", parts = { part } }, finishReason = "STOP" } } },
  }
end

---@type table<string, Dialect>
return { messages = messages, responses = responses, gemini = gemini }
