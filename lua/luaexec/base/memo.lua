local tables = require "luaexec.base.tables"

---Has a function remember its last answer, for a server whose requests are much alike. Neither the
---arguments nor the answer are to be changed afterwards.
---@generic F: function
---@param work F that depends on its arguments alone
---@return F
return function(work)
  local asked, answer
  return function(...)
    local arguments = { ... }
    if not tables.equal(arguments, asked) then
      answer, asked = work(...), arguments
    end
    return answer
  end
end
