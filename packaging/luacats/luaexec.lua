---@meta
-- What `require "luaexec"` returns, to a policy and to a stock lua5.4 alike.
-- luacheck: no unused args

local lx = {}

---@class (exact) luaexec.CaptureOptions
---@field limit? luaexec.Size 256k by default
---@field keep? "both"|"head"|"tail"
---@field secrets? string[] to redact

---@class luaexec.Capture
---@field text fun(self: luaexec.Capture): string what was kept, with a marker for what was not
---@field counts fun(self: luaexec.Capture): { bytes: integer, redactions: integer, truncated: boolean }

---What lx.timeout gives. Its fields are internal.
---@class luaexec.Timeout

---@class (exact) luaexec.TimeoutOptions
---@field idle? luaexec.Time the longest silence
---@field grace? number|string between TERM and KILL

---@class (exact) luaexec.PlacedSandbox: luaexec.Sandbox
---@field workspace? string where its relative paths start

---@class (exact) luaexec.SpawnOptions
---@field argv string[]
---@field cwd? string
---@field env? table<string, string|number> the whole environment
---@field stdin? string|false|file*|integer
---@field stdout? luaexec.Capture|file*|integer
---@field stderr? luaexec.Capture|file*|integer
---@field tty? boolean
---@field sandbox? luaexec.PlacedSandbox|false
---@field timeout? luaexec.Timeout|luaexec.Time
---@field limits? luaexec.Limits

---@class luaexec.Outcome
---@field exit_code? integer
---@field signal? integer
---@field timed_out? "total"|"idle"
---@field cancelled? boolean
---@field duration_ms? integer
---@field usage? { cpu_ms: integer, max_rss_bytes: integer }
---@field limit? string
---@field sandbox? { engine: string, degraded: string[] }
---@field tampered? string[]
---@field error? string luaexec's own failure, which ended the command

---A command and its whole tree. It may be a `<close>` variable.
---@class luaexec.Process
---@field wait fun(self: luaexec.Process): luaexec.Outcome
---@field signal fun(self: luaexec.Process, signal: integer) to the first process's group
---@field cancel fun(self: luaexec.Process) TERM to the whole tree, and KILL after the grace
---@field close fun(self: luaexec.Process) kills what is left, and waits until it is gone

---@class luaexec.HistoryQuery
---@field workspace? string
---@field meta? table

---@class luaexec.LogQuery: luaexec.HistoryQuery
---@field path? string
---@field limit? integer 20 by default
---@field before? string an id

---@class luaexec.DiffQuery: luaexec.HistoryQuery
---@field id? string

---@class luaexec.UndoOrder: luaexec.DiffQuery
---@field since? string
---@field dry_run? boolean
---@field approved? boolean

---@class luaexec.Entry
---@field id string
---@field time string
---@field kind string
---@field command string
---@field cwd? string
---@field status luaexec.Status|"running"|"killed"
---@field exit_code? integer
---@field counts { added: integer, modified: integer, deleted: integer }
---@field changes table[]
---@field more_changes? integer
---@field lost integer
---@field undoes? string[]
---@field undone_by? string
---@field unrecorded? boolean
---@field expired? boolean
---@field diff? string
---@field diff_truncated? boolean

---@class luaexec.Undone: luaexec.Result
---@field undone? string[]
---@field conflicts? string[]
---@field left? string[]

---@class luaexec.LoadedPolicy
---@field log fun(self: luaexec.LoadedPolicy, query: luaexec.LogQuery?): { entries: luaexec.Entry[], more: boolean }
---@field diff fun(self: luaexec.LoadedPolicy, query: luaexec.DiffQuery?): luaexec.Entry
---@field undo fun(self: luaexec.LoadedPolicy, order: luaexec.UndoOrder?): luaexec.Undone
---@field run fun(self: luaexec.LoadedPolicy, request: luaexec.RequestFields): luaexec.Result
---@field check fun(self: luaexec.LoadedPolicy, request: luaexec.RequestFields): luaexec.Check

---@class luaexec.ParsedCommand
---@field argv string[] without quotes; an expansion stays as its source text
---@field literal boolean[] for each word, whether the program receives exactly that text
---@field assignments string[]
---@field redirections { op: string, target: string, literal: boolean }[]

---@class luaexec.Stat
---@field path string with symbolic links resolved
---@field type string
---@field size integer
---@field mode integer
---@field modified number in seconds

---@param options luaexec.SpawnOptions
---@return luaexec.Process? process nil if the command did not start
---@return string? message
---@return integer? errno
function lx.spawn(options) end

---@param options luaexec.PlacedSandbox?
---@return luaexec.PlacedSandbox
function lx.sandbox(options) end

---@param total luaexec.Time
---@param options luaexec.TimeoutOptions?
---@return luaexec.Timeout
function lx.timeout(total, options) end

---@param options luaexec.CaptureOptions?
---@return luaexec.Capture
function lx.capture(options) end

---Raises an error that names the file and the cause if the policy is not sound.
---@param policy string a file, or a shipped policy's name
---@return luaexec.LoadedPolicy
function lx.load(policy) end

---Every simple command of a shell line.
---@param line string
---@return luaexec.ParsedCommand[]? commands
---@return string? reason why the line cannot be read
function lx.parse(line) end

---Quotes a word for a POSIX shell.
---@param word string
---@return string
function lx.quote(word) end

---What a commit has to write, and what would let a command run code at the next `git` outside.
---@param workspace string
---@return { write: string[], protect: string[], folders: string[] }
function lx.git_paths(workspace) end

---A JSON, TOML or .env file; empty if it is missing.
---@param path string
---@return table
function lx.read_settings(path) end

---JSON, which may have comments, or TOML.
---@param text string
---@return table
function lx.parse_settings(text) end

---@param path string
---@return luaexec.Stat?
---@return string? problem
function lx.stat(path) end

lx.json = {}

---@type lightuserdata
lx.json.null = nil

---@param value any
---@return string
function lx.json.encode(value) end

---@param text string
---@return any
function lx.json.decode(text) end

---Marks a table as a list, so that it is one in JSON even while it is empty.
---@param items table?
---@return table
function lx.json.list(items) end

return lx
