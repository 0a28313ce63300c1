-- Puts refreshed tokens in the user's own file, and changes nothing else there.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local loop = require "luaexec.base.loop"
local new_batch = require "luaexec.tools.files.batch"
local notes = require "luaexec.workspace.writer.notes"
local parse_json = require "luaexec.base.json_document"
local paths = require "luaexec.base.paths"
local writers = require "luaexec.workspace.writer"

local TRIES = 3

---@param document JsonDocument
---@param field string?
---@param value any
---@return JsonDocument
local function with_field(document, field, value)
  local keys = {}
  for key in (value and field or ""):gmatch("[^.]+") do
    keys[#keys + 1] = key
  end
  local node = keys[1] and document:find(table.unpack(keys))
  return node and document:replace(node, core.json.encode(value)) or document
end

---@param contents string
---@param login table
---@param tokens Tokens
---@return string
local function with_tokens(contents, login, tokens)
  local document = parse_json(contents)
  for _, name in ipairs({ "access_token", "refresh_token", "id_token" }) do
    document = with_field(document, login[name], tokens[name])
  end
  local expiry = tokens.expires_in and (os.time() + math.floor(tokens.expires_in)) * 1000
  document = with_field(document, login.expires_at, expiry)
  return with_field(document, login.renewed_at, os.date("!%Y-%m-%dT%H:%M:%SZ")).text
end

---@param login table an entry of `wrap.logins`
---@param tokens Tokens
return function(login, tokens)
  local path, ending = paths.resolve(paths.absolute(login.file)), nil
  local folder = paths.parent(path)
  for _ = 1, TRIES do -- the user's other agents may be writing it too
    local writer <close> =
      writers.open({ workspace = folder, trees = { folder }, cancelled = loop.latch(), hints = {} })
    local draft = { path = path, shown = login.file, old = fingerprint.of(path) }
    draft.contents = with_tokens(assert(disk.read(path)), login, tokens)
    draft.mode = assert(core.files.stat(path)).mode
    ending = writer:commit(function()
      return new_batch({ draft }, nil, "none")
    end)
    if ending.status == "done" then
      return
    end
  end
  fail("%s", ending.paths and "somebody else is changing " .. path or notes.failure(ending, folder))
end
