-- A wrapped agent's keys and logins, as credentials. Those in files are looked up again for each
-- request, since the user's other agents refresh them too.
local fail = require "luaexec.base.fail"
local fingerprint = require "luaexec.workspace.writer.fingerprint"
local masks = require "luaexec.frontends.wrap.masks"
local new_outside = require "luaexec.logins.outside"
local paths = require "luaexec.base.paths"
local save_login = require "luaexec.frontends.wrap.save_login"
local servers = require "luaexec.frontends.wrap.servers"
local settings_file = require "luaexec.base.settings_file"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local text = require "luaexec.base.text"
local url = require "luaexec.logins.url"

---One place that holds a secret. Every stand-in that it has had means its present value.
---@class KeySlot
---@field name string
---@field file? string
---@field field? string
---@field is_renewed? boolean it is a login's
---@field seen? any the file's fingerprint, when it was read
---@field value? string
---@field terms table the rest of its credentials
---@field loans Credential[]

---@class AgentsKeys
---@field context Context
---@field writable string[] the sandbox's trees
---@field slots KeySlot[]
---@field credentials Credential[]|{ update: function } shared with the proxy
---@field stand_ins table<string, string> by value
---@field variables table<string, string> for the agent
---@field hosts string[] that it needs
---@field notes string[] for the user
local Keys = {}
Keys.__index = Keys

local MOST_STAND_INS = 8
local SHORTEST_SOUGHT = 16 -- a local model's key may be a word, as "lm-studio" is
local PATIENCE = 120 -- seconds for a program that gives a key, which may ask its user

local WITHHELD =
  "the secret in %s of %s is a stand-in that no host accepts; wrap.keys would lend it"
local UNSAVED = "the refreshed login could not be saved, so log in again: %s"

---@param slot KeySlot
---@param value string
---@return string stand_in
function Keys:assign(slot, value)
  local edition = slot.is_renewed and state.key(value):sub(1, 3) or "" -- an agent expects a new one
  local stand_in, is_known = masks.stand_in(value, slot.name .. edition), false
  slot.value, self.stand_ins[value] = value, self.stand_ins[value] or stand_in
  self.context:learn({ value })
  for _, loan in ipairs(slot.loans) do
    loan.value, is_known = value, is_known or loan.stand_in == stand_in
  end
  if not is_known then
    -- The first stays: the agent may read it again from its file.
    local loan = slot.loans[MOST_STAND_INS] and table.remove(slot.loans, 2)
    if not loan then
      loan = tables.overlay(slot.terms, { name = text.printable(slot.name), value = value })
      table.insert(self.credentials, loan)
    end
    loan.stand_in, slot.loans[#slot.loans + 1] = stand_in, loan
  end
  return stand_in
end

---@param slot KeySlot
---@param value any
function Keys:take(slot, value)
  value = type(value) == "string" and value:match("%S.*%S")
  if value and value:find("%c") then
    fail("%s: a key has to be one line", slot.name)
  elseif value and #value >= masks.SHORTEST then
    self:assign(slot, value)
  end
end

---A file that is half written counts when it is whole.
function Keys:update()
  for _, slot in ipairs(self.slots) do
    local now = slot.file and fingerprint.of((paths.resolve(slot.file)))
    if slot.file and now ~= slot.seen then
      local is_read, tree = pcall(settings_file.read, slot.file)
      slot.seen = now
      pcall(self.take, self, slot, is_read and settings_file.find(tree, slot.field))
    end
  end
end

---@param entry table with `hosts`, and perhaps `allow`
---@return table
function Keys:terms(entry)
  local eval = self.context.eval
  local terms = { goes_to = servers.matcher(entry.hosts), in_query = entry.in_query }
  terms.is_bare = servers.matcher(entry.hosts, "http")
  terms.allow = entry.allow
    and function(method, path)
      return eval:call_afresh("wrap: allow", entry.allow, method, path, eval:shown())
    end
  return terms
end

---@param file string
---@param field string
---@param terms table
---@param is_renewed boolean?
---@return KeySlot
function Keys:add_field(file, field, terms, is_renewed)
  file = paths.absolute(file)
  local slot =
    { name = field .. " in " .. file, file = file, field = field, terms = terms, loans = {} }
  slot.seen, slot.is_renewed = fingerprint.of((paths.resolve(file))), is_renewed
  self:take(slot, (settings_file.find(settings_file.read(file), field)))
  self.slots[#self.slots + 1] = slot
  return slot
end

---@param key table
---@return string? nil if it prints nothing
function Keys:output_of(key)
  local outside = new_outside(self.context.eval.request.workspace, self.writable)
  local is_run, status, said = pcall(outside.run, outside, key.command, { timeout = PATIENCE })
  outside:close()
  if not is_run or status ~= 0 then
    fail(
      "the program that gives %s has failed: %s",
      key.env,
      is_run and "its status is " .. status or status
    )
  end
  return said:match("%S.*%S")
end

---A value that is too short to be a secret, as a local model's is, passes as it is.
---@param key table
---@return KeySlot
function Keys:add_variable(key)
  local slot = { name = key.field and key.field .. " in " .. key.env or key.env, loans = {} }
  local given = key.command and self:output_of(key) or os.getenv(key.env)
  slot.terms = self:terms(key)
  if given and key.field then
    self:take(slot, (settings_file.find(settings_file.decode(given), key.field)))
    self.variables[key.env] = self:mask(given, key.env)
  elseif given then
    self:take(slot, given)
    self.variables[key.env] = slot.value and self.stand_ins[slot.value] or given
  end
  return slot
end

---@param login table
---@param slots table<string, KeySlot>
---@param tokens Tokens
---@return Tokens stand_ins
function Keys:renew(login, slots, tokens)
  local stand_ins = { id_token = tokens.id_token and masks.stand_in(tokens.id_token, login.file) }
  local is_saved, problem = pcall(save_login, login, tokens)
  self.notes[#self.notes + 1] = not is_saved and UNSAVED:format(problem) or nil
  for name, slot in pairs(slots) do
    stand_ins[name] = tokens[name] and self:assign(slot, tokens[name])
  end
  return stand_ins
end

---The server is watched even without a login: a new one would lie where every command can read it.
---@param login table
function Keys:add_login(login)
  local slots, terms = {}, { goes_to = servers.matcher({ login.url }) }
  terms.renews_at = assert(url.parse(login.url)).path
  function terms.renew(tokens)
    return self:renew(login, slots, tokens)
  end
  slots.access_token = self:add_field(login.file, login.access_token, self:terms(login), true)
  slots.refresh_token = self:add_field(login.file, login.refresh_token, terms, true)
  if not slots.refresh_token.value then
    self:assign(slots.refresh_token, ("no-login-%016x"):format(math.random(0)))
  end
  tables.append(self.hosts, slots.access_token.value and login.hosts or nil)
  table.insert(self.hosts, login.url)
end

---@param found FoundSecret
---@param name string
function Keys:add_found(found, name)
  local place = found.field .. " in " .. name
  if found.server then
    local terms = self:terms({
      hosts = { found.server },
      in_query = found.server:find(found.value, 1, true) ~= nil,
    })
    self:assign({ name = place, terms = terms, loans = {} }, found.value)
    return
  end
  self.stand_ins[found.value] = masks.stand_in(found.value, place)
  self.context:learn({ found.value })
  local is_needed = found.field:find("mcp[^O]") or found.field:find("^env%.")
  self.notes[#self.notes + 1] = is_needed and WITHHELD:format(found.field, name) or nil
end

---A secret that stands beside a server's address is lent to that server.
---@param contents string settings
---@param name string where they are from
---@return string with stand-ins
function Keys:mask(contents, name)
  local secrets, mcp = masks.survey(contents, name)
  tables.append(self.hosts, mcp)
  for _, found in ipairs(secrets) do
    if not self.stand_ins[found.value] then
      self:add_found(found, name)
    end
  end
  return masks.apply(contents, name, self.stand_ins)
end

---@param contents string
---@return boolean whether the real value of a key that is lent stands in it
function Keys:has_key_in(contents)
  for _, credential in ipairs(self.credentials) do
    if #credential.value >= SHORTEST_SOUGHT and contents:find(credential.value, 1, true) then
      return true
    end
  end
  return false
end

---@param context Context
---@param writable string[]
---@return AgentsKeys
return function(context, writable)
  local settings = context.eval.settings.wrap
  local self = { context = context, slots = {}, stand_ins = {}, variables = {}, notes = {} }
  self.hosts, self.credentials, self.writable = tables.copy(settings.hosts), {}, writable
  setmetatable(self, Keys)
  function self.credentials.update()
    self:update()
  end
  for _, login in ipairs(settings.logins) do
    self:add_login(login)
  end
  for _, key in ipairs(settings.keys) do
    local slot = key.env and self:add_variable(key)
      or self:add_field(key.file, key.field, self:terms(key))
    tables.append(self.hosts, slot.value and key.hosts or nil)
  end
  return self
end
