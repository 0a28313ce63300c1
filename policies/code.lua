-- Runs a Python function that is stored in a code graph. The command is the node's id, `meta.graph`
-- names the graph's file or `meta.node` is the node itself, and `meta.args` holds Python literals.
local RUNNER = require "luaexec.policies.code.runner" -- the text of code/runner.py
local find_node = require "luaexec.policies.code.graph"
local lx = require "luaexec"

local RUNNABLE = { ["function"] = true, method = true, test = true }

---@param value any
local function text_of(value)
  return type(value) == "string" and value:find("%S") and value or nil
end

---Puts the node on the request's stdin, or says why it cannot run.
---@param request Request
---@param id string
---@return string? problem
---@return string? code
local function prepare(request, id)
  local meta = request.meta
  if not meta.node and not text_of(meta.graph) then
    return "name the graph's file with --set graph=FILE, or pass the node as meta.node"
  elseif type(meta.args or "") ~= "string" or type(meta.node or {}) ~= "table" then
    return "meta.args must be a string of Python literals, and meta.node a table"
  end
  local readable, node = pcall(find_node, meta, id)
  if not readable then
    return ("cannot use the graph %s: %s"):format(meta.graph, node)
  elseif not node then
    return ("%s has no node %s"):format(meta.node and "meta.node" or meta.graph, id), "not_found"
  elseif not RUNNABLE[node.kind] then
    return ("%s is of kind %s, not function, method or test"):format(id, node.kind),
      "not_executable"
  elseif not text_of(node.body) then
    return id .. " has no body", "no_body"
  end
  local lines = "\n" .. (text_of(node.signature) or "") -- decorators may come first
  local signature = lines:match("\n%s*(async%s+def%s.*)") or lines:match("\n%s*(def%s.*)") or lines
  local name = text_of(node.name) or signature:match("def%s+([%w_]+)") or "f"
  request.stdin =
    lx.json.encode({ name = name, signature = signature, body = node.body, args = meta.args or "" })
end

return {
  extends = "readonly",
  shell = { "python3", "-I", "-u", "-X", "utf8", "-c", RUNNER, "{{code}}" },
  max_timeout = "10m",

  before = function(request)
    -- An argv would go round the runner, so it too is only an id.
    local id = (request.command or table.concat(request.argv or {}, " ")):gsub("\r?\n$", "")
    request.command, request.argv, request.tty, request.state.code_node = id, nil, false, id
    local problem, code = prepare(request, id)
    return problem and { status = "error", message = problem, data = { error = code } }
  end,

  after = function(result, request)
    result.data = result.data or {}
    result.data.node_id = request.state.code_node
  end,
}
