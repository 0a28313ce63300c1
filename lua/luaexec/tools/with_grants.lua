local tables = require "luaexec.base.tables"

---Adds the grants that a model has asked for. A host that approves every request beforehand relies
---on the sandbox, so that does not count for them.
---@param request table the host's fields
---@param wanted string[]?
---@param is_approved boolean? this very request
---@return table request
return function(request, wanted, is_approved)
  if not wanted or not wanted[1] then
    return request
  end
  local grants = tables.append(tables.copy(request.grants or {}), wanted)
  return tables.overlay(request, { grants = grants, approved = is_approved or false })
end
