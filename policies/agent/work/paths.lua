-- For `agent`: absolute paths, by their text.
local paths = {}

---@param folder string
---@param path string
---@return string
function paths.join(folder, path)
  return path:sub(1, 1) == "/" and path or (folder == "/" and "" or folder) .. "/" .. path
end

---@param path string
---@param folder string
---@return string? the rest of the path, if it is the folder or lies in it
function paths.below(path, folder)
  local prefix = paths.join(folder, "")
  return (path .. "/"):sub(1, #prefix) == prefix and path:sub(#prefix + 1) or nil
end

---@param path string
---@return string folder
---@return string name
function paths.split(path)
  local slash = #path + 1 - path:reverse():find("/", 1, true)
  return slash > 1 and path:sub(1, slash - 1) or "/", path:sub(slash + 1)
end

return paths
