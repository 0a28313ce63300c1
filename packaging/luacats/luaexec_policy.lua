---@meta _
-- What a policy's functions are given. See luaexec-policy(5).

---@alias luaexec.Size integer|string bytes, or as in "64k" and "2g"
---@alias luaexec.Time number|string|false seconds, or as in "250ms" and "2m"; false for none
---@alias luaexec.Decision "allow"|"ask"|"deny"
---@alias luaexec.Status "ok"|"failed"|"timeout"|"denied"|"ask"|"skipped"|"cancelled"|"error"

---Any setting may be computed. The answer counts as if it had been written there, and nil inherits.
---@alias luaexec.Computed fun(request: luaexec.Request, inherited: any): any

---@alias luaexec.Run fun(plan: luaexec.Plan?): luaexec.Result
---@alias luaexec.Ending { status: luaexec.Status, message: string?, data: any }

---@class luaexec.RequestFields
---@field command? string
---@field argv? string[]
---@field kind? "exec"|"seed"|"patch"|"image"|"input"|"history"|"undo"
---@field workspace? string
---@field cwd? string
---@field env? table<string, string>
---@field stdin? string
---@field tty? boolean
---@field timeout? luaexec.Time
---@field shell? string
---@field login? boolean
---@field approved? boolean
---@field grants? string[] each "write:PATH", "read:PATH" or "connect:HOST:PORT"
---@field required? boolean
---@field restart? boolean
---@field meta? table
---@field dry_run? boolean for `policy:run`: discard the changes, and give their diff

---@class luaexec.Request: luaexec.RequestFields
---@field workspace string
---@field meta table
---@field paths? string[] for a patch or an image
---@field chars? string for input
---@field session? integer for input
---@field state table scratch space for this request
---@field commands luaexec.Command[] parsed on first use
---@field only fun(self: luaexec.Request, ...: string): boolean whether all are known, and match

---@class luaexec.Command
---@field argv string[] without quotes; an expansion stays as its source text
---@field literal boolean[] for each word, whether the program receives exactly that text
---@field opaque? string why it cannot be known without running it
---@field has fun(self: luaexec.Command, ...: string): boolean whether one of these options may be given
---@field has_exactly fun(self: luaexec.Command, ...: string): boolean whether one is a word of its own
---@field operands fun(self: luaexec.Command): string[] the words after the program that are no options
---@field is_exec? true it is a program that a command is starting, which alone has the fields below
---@field cwd string
---@field parent string[] the argv of the process that starts it
---@field is_cut? boolean it has more arguments than `argv` holds
---@field stat fun(self: luaexec.Command, path: string): luaexec.Found?
---@field probe fun(self: luaexec.Command, argv: string[], folder?: string): string? the stdout of a confined program

---@class luaexec.Found
---@field path string real, but for its last name
---@field type string
---@field is_temporary boolean it is in a temp folder or in the private cache
---@field is_old boolean it was made before the request, and is not temporary

---@class luaexec.Verdict
---@field decision luaexec.Decision
---@field reason? string
---@field commands { argv: string[], decision: luaexec.Decision, rule: any }[]

---@class luaexec.Check: luaexec.Verdict
---@field grants? string[] those that need approval, by their real paths
---@field plan? luaexec.Plan

---@class luaexec.Plan: luaexec.PlannedSettings
---@field argv string[]
---@field cwd string
---@field env table<string, string>
---@field stdin? string|boolean
---@field tty? boolean
---@field sandbox luaexec.PlacedSandbox|false

---@class luaexec.Result
---@field status luaexec.Status
---@field ok boolean
---@field message? string
---@field exit_code? integer
---@field signal? integer
---@field stdout string
---@field stderr string
---@field stdout_bytes integer
---@field stderr_bytes integer
---@field truncated boolean
---@field redactions integer
---@field duration_ms integer
---@field usage? { cpu_ms: integer, max_rss_bytes: integer }
---@field limit? "memory"|"pids"|"flood"|"cpu_time"|"file_size"
---@field sandbox? { engine: string, degraded: string[] }
---@field tampered? string[]
---@field blocked { kind: "write"|"exec"|"connect", target: string, program: string? }[]
---@field hints string[]
---@field changes? table
---@field more_changes? integer how many `changes` leaves out
---@field diff? string of a dry run
---@field diff_truncated? boolean
---@field data? any
