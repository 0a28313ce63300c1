-- What exec_command and write_stdin answer: a session's new output, and how it stands.
local core = require "luaexec.core"
local replies = require "luaexec.tools.replies"
local results = require "luaexec.request.result"
local tables = require "luaexec.base.tables"

local chunk = {}

local TOKEN = 4 -- bytes
local DEFAULT_TOKENS = 10000
local WORST_GROWTH = 16 -- in a reply: it is there twice, and JSON may take six bytes for one

local HELD_BACK = "this command runs in a transaction: it may never see later edits to the "
  .. "workspace, so restart it after them, and its own changes land only when it ends"

---@type Parameter
chunk.MAX_OUTPUT_TOKENS = {
  type = "integer",
  description = "The most output to return, at 4 bytes a token; the middle is cut. Default 10000.",
}

---A command that ran and failed is an answer. A tool fails if luaexec or the policy stepped in.
---@param result Result?
---@return boolean
local function is_answer(result)
  return not result
    or result.ok
    or result.status == "failed" and result.exit_code ~= 0 and not result.tampered
end

---What the exit code does not already say.
---@param result Result
---@return string[]
local function remarks(result)
  local plain = result.exit_code and not result.limit and result.message == results.ending(result)
  return tables.append({ not plain and result.message or nil }, result.hints)
end

---@param data table
---@return string
local function standing(data)
  if data.session_id then
    return ("Process running with session ID %d"):format(data.session_id)
  end
  return data.exit_code and ("Process exited with code %d"):format(data.exit_code)
    or "Process ended"
end

---@param data table
---@return string
local function render(data)
  local text = table.concat({
    "Chunk ID: " .. data.chunk_id,
    ("Wall time: %.4f seconds"):format(data.wall_time_seconds),
    standing(data),
    "Original token count: " .. data.original_token_count,
    "Output:",
    data.output,
  }, "\n")
  return replies.with_hints(text, data.hints)
end

---Takes the session's unread output.
---@param session Session
---@param since number when the call began
---@param max_tokens integer?
---@param host ToolHost
---@return ToolReply
function chunk.take(session, since, max_tokens, host)
  local result, most = session.result, (host.largest_reply or math.maxinteger) // WORST_GROWTH
  local output, size =
    session.unread:take(math.min(max_tokens or DEFAULT_TOKENS, most // TOKEN) * TOKEN)
  local hints, ok = result and remarks(result) or session.hints, is_answer(result)
  if not result and session.is_held_back and not session.has_replied then
    hints[#hints + 1] = HELD_BACK
  end
  session.has_replied, session.hints = true, {}
  local redactions = session:count_redactions(output)
  hints[#hints + 1] = redactions > 0 and results.REDACTED or nil
  local data = {
    id = session.request_id,
    chunk_id = ("%06x"):format(math.random(0, 0xffffff)),
    wall_time_seconds = math.floor((core.now() - since) * 1e4) / 1e4,
    original_token_count = (size + TOKEN - 1) // TOKEN,
    output = output,
    redactions = redactions > 0 and redactions or nil,
    exit_code = result and (result.exit_code or result.signal and 128 + result.signal),
    session_id = not result and session.id or nil,
    hints = hints[1] and hints,
    blocked = result and result.blocked[1] and result.blocked,
  }
  if result and not ok then
    data.status, data.message = result.status, result.message
  end
  return { ok = ok, text = render(data), data = data }
end

return chunk
