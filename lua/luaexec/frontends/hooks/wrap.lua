-- Writes the shell line that runs a command under this luaexec.
local core = require "luaexec.core"
local fail = require "luaexec.base.fail"
local paths = require "luaexec.base.paths"
local source = require "luaexec.policy.source"
local tables = require "luaexec.base.tables"

---Backslashes go outside the quotes too, since inside them fish would take one for an escape.
---@param word string
---@return string
local function quote(word)
  return word:find("^[%w_/.-]+$") and word or "'" .. word:gsub("['\\]", "'\\%0'") .. "'"
end

---By its whole path: the agent's PATH may hold a folder that commands can write.
---@return string
local function program()
  local path, type = paths.resolve("/proc/self/exe")
  return type == "file" and path or fail("luaexec cannot find its own program file")
end

---@param words string[]
---@param option string
---@param values table<string, string>
local function add_pairs(words, option, values)
  for _, name in ipairs(tables.sorted_keys(values)) do
    tables.append(words, { option, quote(name .. "=" .. values[name]) })
  end
end

---@param policy string
---@param request table `workspace`, and whatever else the options set
---@param command string
---@param can_ask boolean the agent's hook
---@return string
return function(policy, request, command, can_ask)
  -- Only the shell knows for certain which folder the agent has started it in.
  local cwd = request.cwd and quote(request.cwd) or '"$PWD"'
  local words =
    { quote(program()), "-C", quote(request.workspace), "--cwd", cwd, "--own-exit-code" }
  tables.append(words, { "--ask-by", can_ask and "hook" or "none" })
  for _, grant in ipairs(request.grants or {}) do
    tables.append(words, { "--grant", quote(grant) })
  end
  add_pairs(words, "--env", request.env or {})
  add_pairs(words, "--set", request.meta or {})
  if request.timeout ~= nil then
    tables.append(words, { "--timeout", quote(request.timeout or "none") })
  end
  words[#words + 1] = request.approved and "--approve" or nil
  if source.is_file(policy) and not policy:find("^/") then
    policy = paths.join(assert(core.current_folder()), policy)
  end
  local line = table.concat(tables.append(words, { quote(policy), "-c", quote(command) }), " ")
  return utf8.len(line) and line
    or fail("a path or an option is not UTF-8, which JSON cannot carry")
end
