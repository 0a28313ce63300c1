---@meta _
-- The table that a policy returns, and what its functions are given. See luaexec-policy(5).

---@alias luaexec.Size integer|string bytes, or as in "64k" and "2g"
---@alias luaexec.Time number|string|false seconds, or as in "250ms" and "2m"; false for none
---@alias luaexec.Decision "allow"|"ask"|"deny"
---@alias luaexec.Status "ok"|"failed"|"timeout"|"denied"|"ask"|"skipped"|"cancelled"|"error"

---Any setting may be computed. The answer counts as if it had been written there, and nil inherits.
---@alias luaexec.Computed fun(request: luaexec.Request, inherited: any): any

---@class (exact) luaexec.Policy
---@field extends? string a shipped policy's name, or a file
---@field shell? string|string[]|false|luaexec.Computed a name, a path or an argv template
---@field env? luaexec.Env|luaexec.Computed
---@field stdin? boolean|luaexec.Computed false gives /dev/null
---@field seed? boolean|luaexec.Computed whether seed commands may run
---@field pipe_hints? boolean|luaexec.Computed name a command that failed before a `|`
---@field rules? luaexec.Rule[]|luaexec.Computed
---@field default? luaexec.Decision|luaexec.Computed for a command that no rule matches
---@field opaque? luaexec.Decision|luaexec.Computed for what cannot be known without running it
---@field wrappers? string[]|luaexec.Computed more commands that run their arguments
---@field examples? luaexec.Examples|luaexec.Computed for `luaexec test`
---@field sandbox? luaexec.Sandbox|false|luaexec.Computed
---@field limits? luaexec.Limits|luaexec.Computed
---@field timeout? luaexec.Time|luaexec.Computed for a request that names no time
---@field max_timeout? luaexec.Time|luaexec.Computed the most that a request may name
---@field idle_timeout? luaexec.Time|luaexec.Computed the longest silence
---@field grace? number|string|luaexec.Computed between TERM and KILL
---@field capture? luaexec.CaptureSettings|luaexec.Computed
---@field tools? luaexec.Tools|luaexec.Computed
---@field audit? string|false|luaexec.Computed a JSON Lines file
---@field before? fun(request: luaexec.Request): { status: luaexec.Status, message: string?, data: any }?
---@field decide? fun(request: luaexec.Request, verdict: luaexec.Verdict): luaexec.Decision?, string?
---@field run? fun(plan: luaexec.Plan, request: luaexec.Request, run: luaexec.Run): table?
---@field success? fun(result: luaexec.Result, request: luaexec.Request): any, string?
---@field after? fun(result: luaexec.Result, request: luaexec.Request)

---@alias luaexec.Run fun(plan: luaexec.Plan?): luaexec.Result

---@class (exact) luaexec.Env
---@field inherit? "all"|"core"|"none"|luaexec.Computed
---@field secrets? "drop"|"keep"|luaexec.Computed
---@field remove? string[]|luaexec.Computed globs of names
---@field keep? string[]|luaexec.Computed globs of names
---@field set? table<string, string|number|false|luaexec.Computed>|luaexec.Computed

---Exactly one of allow, ask and deny: an argv prefix whose words may hold `*` and `a|b`.
---@class (exact) luaexec.Rule
---@field allow? string
---@field ask? string
---@field deny? string
---@field reason? string
---@field when? fun(command: luaexec.Command, request: luaexec.Request): any

---@class (exact) luaexec.Examples
---@field allow? string[]|luaexec.Computed
---@field ask? string[]|luaexec.Computed
---@field deny? string[]|luaexec.Computed

---Paths are relative to the workspace, or start with / or ~.
---@class (exact) luaexec.Sandbox
---@field read? string[]|luaexec.Computed
---@field write? string[]|luaexec.Computed
---@field protect? string[]|luaexec.Computed read-only inside a writable tree
---@field hide? string[]|luaexec.Computed unreadable and protected; globs allowed
---@field tmp? "private"|"workspace"|"host"|luaexec.Computed
---@field tmp_size? luaexec.Size|false|luaexec.Computed
---@field cache? boolean|string|luaexec.Computed a writable folder that lasts
---@field network? boolean|luaexec.Network|luaexec.Computed
---@field loopback? "private"|"shared"|luaexec.Computed
---@field sockets? string[]|luaexec.Computed the host's Unix sockets that may be reached
---@field syscalls? luaexec.Syscalls|luaexec.Computed
---@field user? string|integer|false|luaexec.Computed "uid" or "uid:gid"
---@field transaction? boolean|luaexec.Computed writes land only if `success` agrees
---@field engine? "auto"|"namespaces"|"landlock"|"docker"|"podman"|luaexec.Computed
---@field image? string|luaexec.Computed for docker and podman, as are the next two
---@field extra_args? string[]|luaexec.Computed
---@field drop_capabilities? boolean|luaexec.Computed
---@field on_unavailable? "error"|"warn"|luaexec.Computed

---@class (exact) luaexec.Network
---@field allow string[]|fun(host: string, port: integer, request: luaexec.Request): any

---@class (exact) luaexec.Syscalls
---@field allow? string[]|luaexec.Computed
---@field deny? string[]|luaexec.Computed

---@class (exact) luaexec.Limits
---@field memory? luaexec.Size|false|luaexec.Computed
---@field cpus? number|false|luaexec.Computed 0.25 is a quarter of a core
---@field pids? integer|false|luaexec.Computed
---@field flood? boolean|luaexec.Computed without `pids`, end a flood of processes
---@field cpu_time? luaexec.Time|luaexec.Computed
---@field file_size? luaexec.Size|false|luaexec.Computed
---@field open_files? integer|false|luaexec.Computed

---@class (exact) luaexec.CaptureSettings
---@field limit? luaexec.Size|luaexec.Computed for each stream
---@field keep? "both"|"head"|"tail"|luaexec.Computed
---@field merge? boolean|luaexec.Computed stderr into stdout, in order
---@field redact? boolean|luaexec.Computed
---@field stream? boolean|luaexec.Computed false holds output back until it is judged

---@class (exact) luaexec.Tools
---@field max_sessions? integer|luaexec.Computed
---@field session_timeout? luaexec.Time|luaexec.Computed
---@field image_limit? luaexec.Size|luaexec.Computed

---@class luaexec.RequestFields
---@field command? string
---@field argv? string[]
---@field kind? "exec"|"seed"|"patch"|"image"|"input"
---@field workspace? string
---@field cwd? string
---@field env? table<string, string>
---@field stdin? string
---@field tty? boolean
---@field timeout? luaexec.Time
---@field shell? string
---@field login? boolean
---@field approved? boolean
---@field required? boolean
---@field restart? boolean
---@field meta? table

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

---@class luaexec.Verdict
---@field decision luaexec.Decision
---@field reason? string
---@field commands { argv: string[], decision: luaexec.Decision, rule: any }[]

---@class luaexec.Check: luaexec.Verdict
---@field plan? luaexec.Plan

---@class luaexec.Plan
---@field argv string[]
---@field cwd string
---@field env table<string, string>
---@field stdin? string|boolean
---@field tty? boolean
---@field sandbox luaexec.PlacedSandbox|false
---@field limits luaexec.Limits
---@field timeout luaexec.Time
---@field idle_timeout luaexec.Time
---@field grace number
---@field capture luaexec.CaptureSettings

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
---@field hints string[]
---@field changes? table
---@field data? any
