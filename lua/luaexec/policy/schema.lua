-- Every field that a policy may have, described once. Its check and its default come from here, and
-- `.ci/lint --fix` writes its LuaCATS type and its row in docs/settings.md.
local paths = require "luaexec.base.paths"
local shape = require "luaexec.base.shape"
local shapes = require "luaexec.policy.shapes"
local tables = require "luaexec.base.tables"

local boolean, choice, list, or_false = shape.boolean, shape.choice, shape.list, shape.or_false
local callback, path, time = shapes.callback, shapes.path, shapes.time

local APPENDS = true

---@class Setting
---@field [1] string its path
---@field [2] Shape|false false for a table of the settings below it
---@field [3] string what it means, in Markdown
---@field default? any as a user would write it
---@field unset? string what it means to have no value
---@field in_plan? boolean a plan has it, and so a `run` hook may change it
---@field class? string the name of a table's type

-- stylua: ignore
---@type Setting[]
local SETTINGS = {
  { "extends", shape.name, "a shipped policy, or a file relative to this one" },
  { "shell", or_false(shape.either(shapes.argv, shape.name)), unset = "bash, else sh; never `$SHELL`",
    "a name or path, run with `-c`. Or an argv template, where `{{code}}` stands for the command's \z
    text; without it the text goes to stdin. `false` takes only argv requests" },
  { "stdin", boolean, default = true, "`false` gives the command /dev/null" },
  { "seed", boolean, default = false, "whether [seeds](policy.md#recipes) may run" },
  { "pipe_hints", boolean, default = false,
    "whether a hint names a command that [failed before a pipe](policy.md#pipelines)" },
  { "audit", or_false(path), default = false, "a file for the [audit log](audit.md)" },
  { "history", shape.either(shapes.history, boolean), default = false,
    "`true` keeps what each request changes in the workspace, [so that it can be undone](history.md). \z
    A table also sets its `age` and `size`" },

  { "rules", list(shapes.rule), default = {},
    "a list of [rules](rules.md): `allow`, `ask` or `deny` with a pattern, and optionally \z
    `reason`, `needs`, `hosts`, `when` and `at_exec`" },
  { "default", shapes.decision, default = "allow", "the decision for a command that no rule matches" },
  { "opaque", shapes.decision, default = "ask",
    "the least decision for a command that [cannot be known](rules.md#opaque-commands)" },
  { "wrappers", list(shapes.pattern, APPENDS), default = {},
    "patterns for more [programs that run a command](rules.md#wrappers)" },

  { "timeout", time, default = 30, in_plan = true,
    "for a request that names no time; `false` for none" },
  { "max_timeout", time, unset = "as `timeout`", "the most that a request may name; more is cut to it" },
  { "idle_timeout", time, default = false, in_plan = true, "the longest silence" },
  { "background", time, default = false, in_plan = true,
    "how long what a command leaves running may [go on](sandbox.md#background); `false` ends it with \z
    the command" },
  { "grace", shapes.grace, default = 1, in_plan = true, "between TERM to the whole tree and KILL" },

  { "before", callback("fun(request: luaexec.Request): luaexec.Ending?"),
    "a [hook](policy.md#hooks) that may change or end the request" },
  { "decide", callback("fun(request: luaexec.Request, verdict: luaexec.Verdict): luaexec.Decision?, string?"),
    "a hook with the last word on whether it runs" },
  { "run", callback("fun(plan: luaexec.Plan, request: luaexec.Request, run: luaexec.Run): table?"),
    "a hook that wraps the run" },
  { "success", callback("fun(result: luaexec.Result, request: luaexec.Request): any, string?"),
    "a hook that says whether the result is `ok`" },
  { "after", callback("fun(result: luaexec.Result, request: luaexec.Request)"),
    "a hook that may change the output, the message and the data" },

  { "env", false, class = "Env", "the command's [variables](policy.md#environment)" },
  { "env.inherit", choice("all", "core", "none"), default = "all", "which of the caller's it starts from" },
  { "env.secrets", choice("drop", "keep"), default = "drop", "what becomes of the secrets among those" },
  { "env.remove", list(shape.name, APPENDS), default = {}, "globs for more names to drop" },
  { "env.keep", list(shape.name), default = {}, "globs for names of the caller's to take back" },
  { "env.set", shape.map(shapes.variable_name, or_false(shapes.variable_value)), default = {},
    "values to assign; `false` unsets" },

  { "credentials", list(shapes.credential, APPENDS), default = {},
    "secrets that a command [can use but never see](secrets.md#credentials)" },

  { "sandbox", false, class = "Sandbox", "what the command [can reach](sandbox.md); `false` for no sandbox" },
  { "sandbox.read", list(path), default = { "/" }, "trees that may be read" },
  { "sandbox.write", list(path), default = {}, "trees that may be written" },
  { "sandbox.protect", list(path, APPENDS), default = {},
    "read-only inside a writable tree, whether they exist or not; globs as in `hide`. The policy's \z
    files and the audit log always are" },
  { "sandbox.protect_git", boolean, default = false,
    "keeps commands from planting code in [git's own files](sandbox.md#git), anywhere in the workspace" },
  { "sandbox.hide", list(path, APPENDS), default = {},
    "unreadable and protected. `*`, `?`, `[...]` and `**` match what exists at the start, dot \z
    files too" },
  { "sandbox.home", choice("tools", "all"), default = "tools",
    'what `read = { "/" }` shows of [home folders](secrets.md#the-home-folder): `"tools"`, \z
    only what tools need, or `"all"`' },
  { "sandbox.hide_logins", boolean, default = false,
    "closes the known credential files even under `home = \"all\"` or in a folder that `read` names" },
  { "sandbox.tools", shape.map(shape.name, shapes.tool), default = {},
    "additions to the [table of tools](secrets.md#the-table-of-tools), by name" },
  { "sandbox.tmp", choice("private", "workspace", "host"), default = "private",
    '`"private"`: fresh for each command. `"workspace"`: private, but the same for each command \z
    in a workspace. `"host"`' },
  { "sandbox.tmp_size", or_false(shape.size), "a cap on a private /tmp, and on /dev/shm" },
  { "sandbox.cache", shape.either(boolean, shapes.cache_name), default = false,
    "`true` or a name: a writable folder that lasts, private to the workspace and the name. \z
    `env.set` reaches it as `{{cache}}`" },
  { "sandbox.network", shape.either(shapes.network, boolean), default = false,
    "`false`: a loopback of its own and no more. `true`. Or a table of \z
    [`allow`, `host_ports` and `publish`](network.md)" },
  { "sandbox.loopback", choice("private", "shared"), default = "private",
    '`"private"`, or `"shared"` by the commands of one workspace and policy, along with their \z
    Unix sockets and processes: their [world](sandbox.md#servers-and-background-jobs)' },
  { "sandbox.sockets", list(path), default = {},
    "the host's Unix sockets that may be reached. The command's own always work" },
  { "sandbox.keys", or_false(shapes.keys), unset = "`false`",
    "what git may do with [your keys](network.md#keys), which stay outside: `sign`, and lists of ssh \z
    remotes to `fetch` and to `push`" },
  { "sandbox.user", or_false(shapes.user), unset = "the caller",
    '`"uid"` or `"uid:gid"`, as the command sees itself. Towards files it remains the caller' },
  { "sandbox.transaction", boolean, unset = "`false`",
    "[holds writes back](history.md#transactions) until the policy has judged them" },
  { "sandbox.engine", choice("auto", "namespaces", "landlock", "docker", "podman"), default = "auto",
    '`"auto"`, `"namespaces"` or `"landlock"`; or a [container engine](containers.md)' },
  { "sandbox.image", shape.matching("^[^-]", "an image's name"), unset = "`python:3.12-slim`",
    "for a container. The engine pulls it if it is missing, within the command's timeout" },
  { "sandbox.extra_args", shapes.extra_args,
    "more options for a container's `run`, except `--name`. They come after luaexec's own and \z
    may undo them, which `degraded` does not show" },
  { "sandbox.drop_capabilities", boolean, unset = "`true`", "`false` keeps a container engine's usual set" },
  { "sandbox.on_unavailable", choice("error", "warn"), default = "error",
    'where writes, hidden paths, sockets or the network cannot be confined: `"error"`, or \z
    `"warn"` and run' },
  { "sandbox.syscalls", false, class = "Syscalls",
    "changes to the filter in `lua/luaexec/sandbox/filter.lua`" },
  { "sandbox.syscalls.allow", list(shapes.system_call), default = {}, "calls to let through" },
  { "sandbox.syscalls.deny", list(shapes.system_call, APPENDS), default = {},
    "calls to refuse, even if they are in `allow`" },

  { "grants", false, class = "GrantSettings",
    "what a request [may ask for](grants.md); `false` for nothing" },
  { "grants.read", list(path), default = { "/" }, "trees in which reading may be granted" },
  { "grants.write", list(path), default = { "/" },
    "trees in which writing, and so reading too, may be granted" },
  { "grants.connect", shapes.hosts, unset = "any",
    "[patterns](network.md#patterns) for the hosts that may be granted; `{}` for none" },
  { "grants.always", boolean, default = true,
    'whether the answer "always, in this workspace" is offered and counts' },
  { "grants.given", list(shapes.standing_grant, APPENDS), default = {},
    "what needs no asking, as `luaexec grants lua` prints it" },

  { "limits", false, class = "Limits", in_plan = true,
    "what the command [may use](sandbox.md#resource-limits)" },
  { "limits.memory", or_false(shapes.memory),
    "the tree's memory, from 1 MiB, with no swap. Beyond it the kernel kills a process, as a \z
    rule the largest" },
  { "limits.cpus", or_false(shapes.cores),
    "the tree's share of the cores, from 0.01; 0.25 is a quarter of one. The tree is slowed to it" },
  { "limits.pids", or_false(shape.count), "the tree's processes and threads. Beyond it `fork` fails" },
  { "limits.flood", boolean, unset = "`false`",
    "without `pids`: kills a tree of more than 4,096 processes and threads, or 128 for each core \z
    if that is more" },
  { "limits.cpu_time", time,
    "each process's CPU time, rounded up to seconds. Then come SIGXCPU, and SIGKILL a second later" },
  { "limits.file_size", or_false(shape.size), "each file that is written. Beyond it comes SIGXFSZ" },
  { "limits.open_files", or_false(shape.count), "each process's descriptors. Beyond it `open` fails" },

  { "capture", false, class = "CaptureSettings", in_plan = true, "the command's output" },
  { "capture.limit", shape.size, default = "256k",
    "what is kept of each stream, not counting the marker for the rest" },
  { "capture.keep", choice("both", "head", "tail"), default = "both",
    '`"both"` ends, `"head"` or `"tail"`. No cut splits a character' },
  { "capture.merge", boolean, default = false, "stderr goes into stdout, in order" },
  { "capture.redact", boolean, default = true, "secrets become `[REDACTED]`, before anything is cut" },
  { "capture.stream", boolean, default = true,
    "`false` makes the command line wait, and print the judged result" },

  { "tools", false, class = "Tools", "the [workspace tools](serve.md#the-workspace-tools)" },
  { "tools.max_sessions", shape.count, default = 64,
    "past it a session is dropped: one that has ended, or else the least recently used" },
  { "tools.session_timeout", time, default = "1h", "bounds an `exec_command`, in place of `timeout`" },
  { "tools.image_limit", shape.size, default = "20M",
    "the largest `view_image` reply, as it goes on the wire" },

  { "wrap", false, class = "WrapSettings",
    "what an agent needs under [`luaexec wrap`](agents.md#an-agents-policy)" },
  { "wrap.program", shape.name, "its program" },
  { "wrap.arguments", callback("fun(words: string[]): string[]"), unset = "the user's",
    "given the user's arguments, returns those that it gets" },
  { "wrap.line", callback("fun(argv: string[]): string?"),
    "given a program that it starts, returns the model's command line, if that runs one" },
  { "wrap.hosts", list(shapes.server, APPENDS), default = {}, "patterns or URLs that it may reach" },
  { "wrap.quiet", list(shapes.server, APPENDS), default = {},
    "those that it tries by itself and does without. In its first minute, they are refused with no \z
    question unless a command is running" },
  { "wrap.folders", shape.map(shapes.relative_path, shapes.agents_folder), default = {},
    "its private folders, by their paths in `{{cache}}`" },
  { "wrap.keys", list(shapes.agents_key, APPENDS), default = {}, "the keys that it gets stand-ins for" },
  { "wrap.logins", list(shapes.agents_login, APPENDS), default = {},
    "the same for logins that refresh themselves" },

  { "examples", false, class = "Examples", "command lines for `luaexec test` to check" },
  { "examples.allow", list(shape.text), "those that have to be allowed" },
  { "examples.ask", list(shape.text), "those that have to be asked about" },
  { "examples.deny", list(shape.text), "those that have to be denied" },
}

local schema = { SETTINGS = SETTINGS, shape = shape.record({}) }

---@type Settings
schema.DEFAULTS = {} ---@diagnostic disable-line: missing-fields

---The names of the settings that a plan has.
---@type string[]
schema.IN_PLAN = {}

local records, defaults = { [""] = schema.shape }, { [""] = schema.DEFAULTS }
for _, setting in ipairs(SETTINGS) do
  local name, of, default = setting[1], setting[2], setting.default
  local parent, field = name:match("^(.-)%.?([^.]*)$")
  if not of then
    of, default = shape.record({}), {}
    records[name], defaults[name] = of, default
  elseif type(default) == "string" then
    default = shape.check(of, default, name, { source = "the schema" })
  end
  records[parent].fields[field], defaults[parent][field] = of, default
  schema.IN_PLAN[#schema.IN_PLAN + 1] = setting.in_plan and name or nil
end
schema.shape.fields.sandbox = or_false(records.sandbox)
schema.shape.fields.grants = or_false(records.grants)

---A sandbox as a plan has it: with the workspace that its paths are relative to, those of the
---policy's variables that may say where a tool is, the paths that grants let it write, those that
---nothing may open, and the policy whose world it shares.
schema.placed_sandbox = shape.extend(records.sandbox, {
  workspace = shape.name,
  variables = shapes.env,
  granted = list(shape.name),
  own = list(shape.name),
  opens_tls = boolean,
  policy = shape.name,
})

---@param given table checked against `placed_sandbox`
---@param workspace string? unless it names one; by default the current folder
---@return SandboxSettings
function schema.complete_sandbox(given, workspace)
  local whole = tables.overlay(tables.deep_copy(defaults.sandbox), given)
  whole.syscalls = tables.overlay(tables.deep_copy(defaults["sandbox.syscalls"]), given.syscalls)
  whole.workspace = paths.folder(given.workspace or ".", workspace, "the workspace")
  return whole
end

return schema
