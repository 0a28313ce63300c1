---@meta luaexec.console
-- Signals and the terminal, in src/cli/console.c. Only the luaexec program has this module.

---@class console
---@field catch_signals fun(...: integer): core.Descriptor?, string? a signalfd
---@field fatal_signals fun(): integer ...
---@field release_signals fun()
---@field interrupt fun(whole_group: boolean) sends SIGINT to luaexec, or to its process group
---@field suspend fun() stops luaexec's job until the shell lets it go on
---@field lead_job fun(notice: string, ...: string): integer?, string? runs an argv, and tells when it stops
---@field detach fun(status: integer): true?, string? returns in a copy, once this process has exited
---@field reopen fun(stream: integer): core.Readable a twin that does not block
---@field in_foreground fun(terminal: core.Readable): boolean
---@field window_size fun(terminal: core.Readable): integer?, integer? nothing if it is no terminal
---@field copy_window_size fun(from: core.Readable, to: core.Readable, narrower_by?: integer)
---@field enter_raw_mode fun(): table?, any closing it restores stdin's modes; then whether those read lines
local console = {}

return console
