-- For `agent`: tells the folders that tools make again.
local NAMES = " build _build dist out target tmp coverage node_modules venv .venv .tox .next "
  .. ".cache _deps "

---@param name string
---@return boolean
return function(name)
  local is_named = NAMES:find(" " .. name .. " ", 1, true)
  return (is_named or name:find("^[._].*cache_*$") or name:find("%.egg%-info$")) ~= nil
end
