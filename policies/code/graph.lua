-- For `code`: finds a node in a graph's file, or in the request.
local lx = require "luaexec"

-- What a policy has the time and memory to decode. A field costs about as much as 40 bytes.
local MOST_BYTES, FIELD_BYTES = 20 << 20, 40

---@param path string
---@return string
local function read_graph(path)
  local found, problem = lx.stat(path)
  if not found or found.type ~= "file" then
    error(problem or "it is not a file", 0)
  end
  local file <close> = assert(io.open(found.path, "rb"))
  local text = found.size <= MOST_BYTES and (file:read(found.size) or "")
  if not text or #text + FIELD_BYTES * select(2, text:gsub('":', {})) > MOST_BYTES then
    error("it is too large for a policy to search; pass the one node as meta.node", 0)
  elseif text:find("^[\xfe\xff]") then
    error("it is saved as UTF-16; save it as UTF-8", 0)
  end
  return text:find("^\xef\xbb\xbf") and text:sub(4) or text
end

---@param text string a JSON array, or JSON Lines
---@return table[]
local function decode(text)
  if text:find("^%s*%[") then
    return lx.json.decode(text)
  end
  local nodes, number = {}, 0
  for line in text:gmatch(text:find("\n", 1, true) and "[^\n]*" or "[^\r]*") do
    number = number + 1
    if line:find("%S") then
      local valid, node = pcall(lx.json.decode, line)
      nodes[#nodes + 1] = valid and node
        or error(tostring(node):gsub("line 1", "line " .. number, 1), 0)
    end
  end
  return nodes
end

---@param meta table
---@param id string
---@return table?
return function(meta, id)
  for _, node in ipairs(meta.node and { meta.node } or decode(read_graph(meta.graph))) do
    if type(node) == "table" and node.id == id then
      return node
    elseif type(node) == "table" and node.nodes and not node.id then
      error("it wraps its nodes in an object; save the array alone", 0)
    end
  end
end
