---@meta luaexec
-- The public module.
return require "luaexec.api"
