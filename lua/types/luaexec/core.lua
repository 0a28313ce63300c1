---@meta luaexec.core
-- The C binding, in src/binding. A call that fails returns nil, a message and errno.

---@alias FileType "file"|"directory"|"link"|"socket"|"pipe"|"device"|"unknown"
---@alias core.Readable core.Descriptor|file*|integer
---@alias core.Stream core.Readable|"terminal"|nil nil is /dev/null

---@class core.Descriptor
---@field close fun(self: core.Descriptor)
---@field send fun(self: core.Descriptor, text: string, fds: core.Descriptor[]): true?, string? a short one, on a socket
---@field copy_to fun(self: core.Descriptor, to: core.Descriptor): true?, string?
---@field seek fun(self: core.Descriptor, offset: integer): true?, string? below 0, from the end
---@field advance fun(self: core.Descriptor, count: integer): integer?, string? the new position
---@field number fun(self: core.Descriptor): integer
---@field unread fun(self: core.Descriptor): integer the bytes that wait in a pipe
---@field echoes fun(self: core.Descriptor): boolean it is a terminal that shows what is typed
---@field gathers_lines fun(self: core.Descriptor): boolean it is a terminal in canonical mode
---@field lock fun(self: core.Descriptor, how: "shared"|"exclusive"): boolean?, string? never waits

---@class core.Stat
---@field type FileType
---@field size integer
---@field blocks integer of 512 bytes
---@field mode integer
---@field uid integer
---@field gid integer
---@field device integer
---@field inode integer
---@field links integer
---@field modified integer nanoseconds
---@field changed integer

---By absolute paths that pass through no symbolic link. "@N" before one puts its root at descriptor N.
---@class core.Files
---@field type fun(path: string): FileType?, integer? on failure, only errno
---@field stat fun(path: string): core.Stat?, string?, integer?
---@field birth fun(path: string): integer? when it was made, or 0 if that is not kept
---@field open fun(path: string, how: "read"|"folder"|"create"|"append"|"update"): core.Descriptor?, string?, integer?
---@field list fun(path: string, now_and_then?: function): table<string, FileType>?, string?, integer?
---@field read_link fun(path: string): string?, string?, integer?
---@field make_folder fun(path: string): true?, string?, integer?
---@field make_link fun(path: string, source: string): true?, string?, integer?
---@field make_pipe fun(path: string): true?, string?, integer?
---@field remove fun(path: string): true?, string?, integer?
---@field rename fun(from: string, to: string, how?: "replace"|"new"|"exchange"): true?, string?, integer?
---@field set_mode fun(path: string, mode: integer): true?, string?, integer?
---@field set_time fun(path: string, nanoseconds: integer): true?, string?, integer?

---@class core.Paths
---@field within fun(path: string, tree: string): boolean whether it is `tree`, or lies below it
---@field holder fun(path: string, trees: string[]): string? the first tree that it lies within
---@field fnmatch fun(pattern: string, name: string): boolean
---@field is_tidy fun(path: string): boolean whether it has no `.`, `..` or spare slash

---@class core.Tables
---@field copy fun(source: table): table
---@field deep_copy fun(value: any): any with the same metatables
---@field equal fun(a: any, b: any): boolean at every depth

---@class core.Json
---@field encode fun(value: any): string
---@field encode_in_pieces fun(value: any, sink: fun(text: string)): string the last piece
---@field decode fun(text: string): any raises on bad input; a member that is null is left out
---@field decode_with_nulls fun(text: string): any
---@field start_decoding fun(pieces: string[]): core.Decoding?, string? in a thread
---@field list fun(list?: table): table marks a table as a list, even while it is empty
---@field null lightuserdata

---@class core.Decoding
---@field descriptor fun(self: core.Decoding): integer what to wait on
---@field value fun(self: core.Decoding): any, string? as decode(), or why there are too many values

---A text to redact. Of a table's, so many bytes at each end only say where the secret is.
---@alias core.Secret string|{ [1]: string, before: integer, after: integer }

---@class core.Secrets

---Each call that takes bytes returns the text that it let through, if the capture is streamed.
---@class core.Capture
---@field read fun(self: core.Capture, fd: core.Readable): integer|false|nil, string? nil at the end
---@field add fun(self: core.Capture, text: string): string
---@field relent fun(self: core.Capture): string
---@field finish fun(self: core.Capture): string
---@field parts fun(self: core.Capture): string, integer, string head, bytes missing, tail
---@field counts fun(self: core.Capture): integer, integer, boolean bytes, redactions, truncated
---@field clear fun(self: core.Capture)

---@class core.FilterTest
---@field argument integer
---@field is? integer
---@field mask? integer
---@field above? integer

---@class core.FilterRule
---@field call string
---@field error integer
---@field [integer] core.FilterTest

---@class core.Isolation
---@field namespaces boolean
---@field host_network? boolean
---@field uid? integer
---@field gid? integer
---@field proxy_port? integer
---@field world? { workspace: string, policy: string } the one to join
---@field shares_pids? boolean with the rest of that world

---See src/sandbox/layout.h.
---@class core.MountStep
---@field kind string
---@field path string
---@field source? string
---@field layer? string
---@field or_read_only? boolean
---@field create? boolean
---@field optional? boolean
---@field watch_only? boolean
---@field hides? boolean

---@class core.Grant
---@field access string
---@field path string

---@class core.Guard
---@field base string a plain path
---@field glob string what follows it
---@field exact? boolean
---@field is_fixed? boolean
---@field symlinks? boolean
---@field hides? boolean
---@field folds_case? boolean

---@class core.Supervision
---@field trees? { kind: "guarded"|"free"|"direct", path: string }[]
---@field guards? Guard[]
---@field programs? string[]
---@field proxy_port? integer
---@field has_mounts? boolean
---@field guards_reads? any
---@field is_offline? boolean
---@field lends_loopback? boolean
---@field publishes? boolean
---@field has_agent? boolean
---@field can_borrow? boolean
---@field has_neighbours? boolean
---@field vets_sockets? boolean
---@field signals_neighbours? boolean
---@field shows_root? boolean
---@field workspace? string within which changes are recorded
---@field git_folder? string and within this
---@field kept? string the history's folder for what they destroy

---@class core.Support
---@field can_listen? boolean
---@field can_borrow? boolean

---@class core.Layout
---@field supervision? core.Supervision
---@field landlock_abi integer
---@field mounts? core.MountStep[]
---@field grants core.Grant[]
---@field filters string[]

---@class core.Launch
---@field argv string[]
---@field env string[]
---@field cwd string
---@field stdin core.Stream
---@field stdout core.Stream
---@field stderr core.Stream
---@field rows? integer
---@field columns? integer
---@field timeout? number|false
---@field grace number
---@field linger? number|false how long the tree may outlive its first process
---@field cpu_time? integer|false
---@field file_size? integer|false
---@field open_files? integer|false
---@field usual_open_files? integer the soft limit, if open_files sets none
---@field stops_flood? boolean
---@field watched? TreeLimits those that the keeper enforces itself
---@field cgroups? { name: string, [integer]: core.Descriptor } below each of these parents
---@field attachment? string what the command can read from descriptor 3
---@field cleanup? string[] an argv that the keeper runs in the end, whatever happens

---See src/keeper/protocol.h.
---@class core.Setup
---@field layout? core.Layout
---@field enter_early? boolean

---@class core.Failure
---@field kind "setup"|"unavailable"|"gone"|"exec"
---@field message string
---@field errno? integer
---@field lacks_interpreter? boolean
---@field cause? string the message without its advice, if it has any

---The first two reports have only descriptors; see src/keeper/protocol.h.
---@class core.Report
---@field [integer] core.Descriptor
---@field exit_code? integer
---@field signal? integer
---@field timed_out? boolean
---@field is_lost? boolean the supervisor was killed
---@field lingers? boolean the first process has ended, and another report will follow
---@field leftovers? Leftovers
---@field limit? string the watched limit that the tree was ended for
---@field duration_ms? integer
---@field usage? { cpu_ms: integer, max_rss_bytes: integer }

---The command lines of the first few processes that have outlived the first, and their number.
---@alias Leftovers { [integer]: string, count: integer }

---@alias core.Order "signal"|"stop"|"kill"|"clean_up"|"stop_clock"|"start_clock"|"linger"

---@class core.Keeper
---@field set_up fun(self: core.Keeper, setup: core.Setup): true?, core.Failure?
---@field launch fun(self: core.Keeper, launch: core.Launch): true?, core.Failure?
---@field report fun(self: core.Keeper): core.Report?, core.Failure?
---@field order fun(self: core.Keeper, order: core.Order, signal?: integer)
---@field kill fun(self: core.Keeper)
---@field pid fun(self: core.Keeper): integer
---@field descriptor fun(self: core.Keeper): integer what to wait on
---@field release fun(self: core.Keeper): boolean whether it has been reaped

---@class core.Budget
---@field breach fun(self: core.Budget): "time"|"memory"|nil
---@field extend fun(self: core.Budget, seconds: number, bytes: integer)
---@field exhaust fun(self: core.Budget)
---@field kill_when_spent fun(self: core.Budget) the calling process, which is a worker

---@class core
---@field files core.Files
---@field paths core.Paths
---@field tables core.Tables
---@field json core.Json
---@field version string
---@field embedded fun(name: string): string?
---@field environment fun(): table<string, string>
---@field environment_text fun(): string differs whenever the environment does
---@field current_folder fun(): string?, string?
---@field identity fun(): integer, integer, integer uid, gid and pid
---@field now fun(): number seconds on the monotonic clock
---@field exit_after fun(seconds: integer, status: integer, stderr: string) whatever it is doing then
---@field wall_clock fun(): integer nanoseconds since 1970
---@field signal_name fun(signal: integer): string?
---@field strerror fun(errno: integer): string
---@field contains fun(bytes: string, part: string): boolean
---@field landlock_abi fun(): integer
---@field read fun(fd: core.Readable, size?: integer, at?: integer): string|false|nil, string? false: not yet
---@field write fun(fd: core.Readable, text: string, skip?: integer): integer|false|nil, string?, integer?
---@field duplicate fun(fd: core.Readable): core.Descriptor?, string?
---@field read_only_file fun(fd: core.Readable): string? its path, if it is one; "" if that is unknown
---@field pipe fun(side: "read"|"write"): core.Descriptor, core.Descriptor ours, then theirs
---@field poll fun(waits: Wait[], deadline?: number): true?, string?
---@field secrets fun(values: core.Secret[]): core.Secrets
---@field capture fun(options: table): core.Capture `head`, `tail`, `secrets` and `streamed`
---@field unfinished_character fun(text: string): integer bytes at its end
---@field compile_filter fun(rules: core.FilterRule[]): string?, string?
---@field is_system_call fun(name: string): boolean
---@field start_keeper fun(isolation: core.Isolation, world?: core.Descriptor): core.Keeper?, core.Failure?
---Takes an isolation, a listener, the folder that this is in, and its name there.
---@field found_world fun(...: any): true?, core.Failure?
---@field probe_supervisor fun(): core.Support
---@field match_guard fun(guard: core.Guard, path: string): boolean, boolean matches, leads to a match
---@field budget fun(seconds: number, bytes: integer): core.Budget
---@field spend fun(budget?: core.Budget)
---@field on_long_run fun(handler: fun(can_yield: boolean): boolean?) of metered code; true yields
---@field start_relay fun(): core.Descriptor?, any its channel and its pidfd
---@field end_relay fun(pidfd: core.Descriptor): integer its status, or its signal negated
---@field start_worker fun(work: fun(channel: integer), kept?: core.Descriptor): core.Descriptor?, any its pid
---@field reap_worker fun(pid: integer)
---@field [string] integer the errno values and signals that src/binding/system.c lists
local core = {}

return core
