-- What the policies of several agents use.
local helpers = {}

---@param name string
---@return string?
function helpers.variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---@param tree any
---@param ... any keys
---@return any
function helpers.at(tree, ...)
  for _, key in ipairs({ ... }) do
    tree = type(tree) == "table" and tree[key] or nil
  end
  return tree
end

---@param argv string[]
---@return string? what it runs, if it is a shell with -c
function helpers.script(argv)
  local is_shell = argv[1]:find("%f[^/\0]%a?%a?sh$") and not argv[1]:find("ssh$")
  local has_c = false
  for index = 2, #argv - 1 do
    if not argv[index]:find("^%-%-?%a+$") then -- a file, say, which it would run instead
      return nil
    end
    has_c = has_c or argv[index]:find("^%-%a*c%a*$") ~= nil
  end
  return is_shell and has_c and argv[#argv] or nil
end

---@param quoted string one word of the shell's, with no expansion
---@return string?
function helpers.unquote(quoted)
  local parts, at = {}, 1
  while at <= #quoted do
    local part, after = quoted:match("^'([^']*)'()", at)
    if not part then
      part, after = quoted:match('^"([^"\\]*)"()', at)
    end
    if not part then
      part, after = quoted:match("^\\?(.)()", at)
    end
    parts[#parts + 1], at = part, after
  end
  return table.concat(parts)
end

return helpers
