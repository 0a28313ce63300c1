-- `luaexec lead-job PROGRAM ARG...`, the first process in a wrapped agent's sandbox.
local ancestors = require "luaexec.base.ancestors"
local console = require "luaexec.console"
local paths = require "luaexec.base.paths"

local job = {}

-- Follows the agent's last output when it has stopped itself. Terminals ignore it.
job.STOPPED = "\27]luaexec;stopped\7"

---@param argv string[]
---@return integer status
function job.lead(argv)
  return assert(console.lead_job(job.STOPPED, table.unpack(argv)))
end

---Whether this process runs under `wrap`. A variable could come from a project's own files.
---@return boolean
function job.is_above()
  local own = paths.resolve("/proc/self/exe")
  for _, process in ipairs(ancestors.list()) do
    if process.argv[2] == "lead-job" and process.program == own then
      return true
    end
  end
  return false
end

return job
