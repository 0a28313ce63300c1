-- Tells git's own files from a project's.
local git_files = {}

-- What git keeps for itself. Its refs, its hooks and a commit's message are worth showing.
local BOOKKEEPING = {
  "objects/",
  "logs/",
  "rr%-cache/",
  "index/$",
  "info/refs/$",
  "packed%-refs/$",
  "[%u_]+_HEAD/$",
  "AUTO_MERGE/$",
  "hooks/[^/]*%.sample/$",
}

---@param path string relative
---@return string? folder the .git that it is, or lies in
function git_files.folder(path)
  local _, last = ("/" .. path .. "/"):find("/.git/", 1, true)
  return last and path:sub(1, last - 2) or path:match("^(%.%.[./]*)/") -- that of a bare clone
end

---@param path string
---@param folder string the .git that it lies in
---@return boolean
function git_files.is_bookkeeping(path, folder)
  local rest = path:sub(#folder + 1) .. "/"
  local is_nested = rest:find("^/modules/") or rest:find("^/worktrees/")
  for _, pattern in ipairs(BOOKKEEPING) do
    if rest:find((is_nested and "/" or "^/") .. pattern) then
      return true
    end
  end
  return false
end

return git_files
