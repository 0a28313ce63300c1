-- One command's sandbox: its layout for the keeper, and what is left to do around the run.
local core = require "luaexec.core"
local disk = require "luaexec.base.disk"
local fail = require "luaexec.base.fail"
local lazy = require "luaexec.base.lazy"
local loop = require "luaexec.base.loop"
local namespaces = require "luaexec.sandbox.namespaces"
local network = require "luaexec.sandbox.network"
local on_close = require "luaexec.base.on_close"
local paths = require "luaexec.base.paths"
local state = require "luaexec.workspace.state"
local tables = require "luaexec.base.tables"
local view = require "luaexec.sandbox.view"

local baselines = lazy "luaexec.sandbox.baseline"
local caches = lazy "luaexec.home.caches"
local container = lazy "luaexec.sandbox.container"
local host_sockets = lazy "luaexec.sandbox.host_sockets"
local keys_wanted = lazy "luaexec.logins.keys.wanted"
local landlock = lazy "luaexec.sandbox.landlock"
local names_of = lazy "luaexec.routes.names"
local net = lazy "luaexec.net"
local new_keys = lazy "luaexec.logins.keys"
local new_lending = lazy "luaexec.sandbox.lending"
local new_routes = lazy "luaexec.routes"
local new_supervisor = lazy "luaexec.supervisor"
local put_back = lazy "luaexec.sandbox.put_back"
local stand_ins = lazy "luaexec.sandbox.stand_ins"

---@class Sandbox
---@field engine string
---@field view View
---@field layout core.Layout
---@field tmp string the writable temporary folder, as the command sees it
---@field tmp_name? string a shorter path to it
---@field variables table<string, string> that the engine needs the command to have
---@field caches Cache[] the tools' private ones
---@field redirects? table<string, string> variables that lead tools to copies of their settings
---@field degraded table<string, true>
---@field warnings string[] about what `on_unavailable = "warn"` let pass
---@field guarded Mask[] what the kernel does not keep from changing
---@field baselines Baseline[]
---@field cleanups function[]
---@field environment_text string the caller's, which says where tools are
---@field opened integer when, in nanoseconds
---@field holds_state? boolean
---@field transaction? Transaction
---@field recorded? Recorded
---@field tampering? Tampering
---@field is_routed? boolean the supervisor hands the command's connections over
---@field loopback? Loopback
---@field process? Process
---@field routes? Routes once a connection has needed them, as is the proxy
---@field proxy? Proxy
---@field keys? Keys
---@field lending? Lending if the command may have credentials
---@field said table<string, true> the hints that have been given in mid-run
---@field programs? string[] globs for those that rules are applied to at each exec
---@field has_agent? boolean the supervisor follows the commands that it starts
---@field shares_tmp? boolean the supervisor lets the command make names in the host's /tmp
---@field supervisor? Supervisor once it has asked anything
---@field serving? Task
---@field hints? string[] about what was done when the command had ended
---@field failure? string of that, which makes the run an error
---@field from_image? string[] trees that are not the host's
---@field why? string the reason that a better engine is not used
local Sandbox = {}
Sandbox.__index = Sandbox

local Unavailable = {}

---@return string
function Unavailable:__tostring()
  return self.cause
    .. '; see `luaexec doctor`, or set sandbox.on_unavailable = "warn" to run anyway'
end

---@param what string
---@param applies any
function Sandbox:degrade(what, applies)
  self.degraded[what] = applies and true or self.degraded[what]
end

---Refuses to run with confinement missing, unless the policy has agreed to that.
---@param missing string[]
---@param problem string
---@param on_unavailable string? in place of the sandbox's own
function Sandbox:go_without(missing, problem, on_unavailable)
  problem = self.why and ("%s (%s)"):format(problem, self.why) or problem
  if (on_unavailable or self.view.settings.on_unavailable) ~= "warn" then
    error(setmetatable({ cause = problem }, Unavailable))
  end
  self.warnings[#self.warnings + 1] = "warning: running less confined than asked: " .. problem
  for _, what in ipairs(missing) do
    self:degrade(what, true)
  end
end

---@param cleanup function
function Sandbox:defer(cleanup)
  self.cleanups[#self.cleanups + 1] = cleanup
end

---@return string folder the workspace's state, ready for use
function Sandbox:hold_state()
  if not self.holds_state then
    local lock = state.hold(self.view.state)
    self.holds_state, self.view.state_mask.type = true, "directory"
    self:defer(function()
      lock:close()
    end)
  end
  return self.view.state
end

---An earlier command may have taken the folder's permissions away.
---@param folder string
---@return string folder
local function make_usable(folder)
  disk.open_up(disk.make_folders(folder))
  return folder
end

---@return string folder
function Sandbox:lasting_tmp()
  return make_usable(self:hold_state() .. "/tmp")
end

---For an engine that cannot keep a command from replacing the links that lead to a mask.
---@param mask Mask
function Sandbox:guard_links(mask)
  for _, link in ipairs(mask.links or {}) do
    local tree = paths.holder(link.path, self.view.write)
    self:degrade("protect", tree)
    self.guarded[#self.guarded + 1] = tree and { kind = "protect", path = link.path, tree = tree }
  end
end

---Notes how the guarded paths are before the command starts.
---@param logs table<string, true> files that may grow meanwhile
function Sandbox:remember(logs)
  for _, mask in ipairs(self.guarded) do
    local path = mask.path
    if mask ~= self.view.state_mask then -- which luaexec itself keeps changing
      self.baselines[#self.baselines + 1] = self.engine == "namespaces"
          and { path = path, tree = mask.tree }
        or baselines.take(self, mask, logs[path])
    end
  end
end

---For an engine that cannot hold a command to its hosts. It then has the whole network.
---@param problem string
function Sandbox:go_without_hosts(problem)
  self:go_without({ "network" }, problem, network.table(self.view.settings).on_unavailable)
end

---Gives a hint at once, since a server may run for long.
---@param text string?
function Sandbox:hint(text)
  local emit = self.process and self.process.spec.emit
  if text and emit and not self.said[text] then
    self.said[text] = true
    emit({ type = "hint", text = text })
  end
end

---@return Routes
function Sandbox:open_routes()
  self.routes = self.routes or new_routes(self, network.table(self.view.settings))
  return self.routes
end

---@param listener core.Descriptor? where clients come that no supervisor hands over
---@return Proxy
function Sandbox:open_proxy(listener)
  local routes = self:open_routes()
  local function allow(host, port, owner)
    return routes:allows(host, port, owner)
  end
  local function appeal(plea)
    return routes.questions:appeal(plea)
  end
  local options = { appeal = appeal, untrusted = self.view:untrusted() }
  self.proxy =
    net.serve(listener, allow, tables.overlay(options, self.lending and self.lending.for_proxy))
  return self.proxy
end

---@param loopback Loopback
local function serve_names(loopback)
  while loop.wait({ fd = loopback.name_server }) do
    names_of(loopback):answer_datagram(loopback.name_server)
  end
end

---Takes what the keeper made inside the sandbox, once the command is about to run.
---@param loopback Loopback
function Sandbox:attach(loopback)
  local name_server, listener = loopback.name_server, loopback.listener
  local serving = name_server and self.is_routed and loop.spawn(serve_names, loopback)
  self.loopback = loopback
  self:defer(function()
    local _ <close> = serving
    for _, part in ipairs({ "routes", "proxy" }) do
      if self[part] then
        self[part]:close()
      end
    end
  end)
  if name_server and not serving then
    name_server:close()
  end
  if listener then
    self:open_proxy(listener)
  end
end

---Answers the command's supervisor, if it has one.
---@param process Process
---@param channel core.Descriptor?
---@param root core.Descriptor?
---@param mounts core.Descriptor? their namespace, without which `root` empties when the keeper ends
function Sandbox:supervise(process, channel, root, mounts)
  self.process = process
  if not channel then
    return
  end
  self.serving = loop.spawn(function()
    local first = loop.read(channel)
    if first then
      self.supervisor = new_supervisor(self, root)
      self.supervisor:serve(channel, first)
    end
  end)
  self:defer(function()
    self.serving:stop()
    local _ <close> = mounts
    local _ <close> = root
    channel:close()
    if self.supervisor then
      self.hints, self.failure = self.supervisor:conclude()
    end
  end)
end

---Judges what git has been left, for a command whose processes may go on for long.
function Sandbox:review_so_far()
  if self.supervisor then
    self.hints, self.failure = self.supervisor:check_git()
  end
end

---Puts back the guarded paths that changed.
function Sandbox:put_back()
  if self.engine ~= "landlock" and core.files.type(self.view.state .. "/displaced") then
    baselines.learn_from_others(self)
  end
  for _, baseline in ipairs(self.baselines) do
    local _, reason = core.files.type(baseline.path)
    if baseline.node or reason ~= core.ENOENT then
      self.tampering = put_back(self)
      return
    end
  end
end

---Tells what has happened around the command, once it is over.
---@param emit Emit
function Sandbox:announce(emit)
  local hints = tables.append(tables.copy(self.warnings), self.proxy and self.proxy.hints)
  hints[#hints + 1] = self.keys and self.keys.hint
  for _, hint in ipairs(tables.append(hints, self.hints)) do
    emit({ type = "hint", text = hint })
  end
  for _, connection in ipairs(self.proxy and self.proxy.connections or {}) do
    emit({ type = "connect", connection = connection })
  end
  for _, use in ipairs(self.keys and self.keys.uses or {}) do
    emit({ type = "key", use = use })
  end
  for _, use in ipairs(self.proxy and self.proxy.uses or {}) do
    emit({ type = "lent", loan = use })
  end
  for _, refusal in ipairs(self.supervisor and self.supervisor.refusals or {}) do
    emit({ type = "blocked", refusal = refusal })
  end
  if self.tampering then
    emit({ type = "tampered", tampering = self.tampering })
  end
end

---Where the command starts, once it is certain that the sandbox shows that folder.
---@param cwd string real
---@return string
function Sandbox:starting_folder(cwd)
  local seen = self.view
  if cwd == "/tmp" then
    return self.tmp
  elseif paths.holder(cwd, seen.hidden) then
    fail("the working folder %s is hidden by sandbox.hide", cwd)
  elseif seen.home and seen.home.entered[cwd] then
    return cwd
  elseif seen:barrier(cwd) then
    fail("the working folder %s is closed by sandbox.home; sandbox.read would open it", cwd)
  elseif not seen:granted(cwd) or seen:behind_tmp(cwd) then
    fail("the working folder %s is outside the sandbox; sandbox.read would allow it", cwd)
  end
  return cwd
end

---Whether a command that held this file could change it against the policy. Opening /dev/stdin
---reaches the file on the host's own mount, where only Landlock stands in the way.
---@param path string real, or "" if it is unknown
---@return boolean
function Sandbox:would_expose(path)
  local seen = self.view
  if self.engine ~= "namespaces" or not seen.settings.transaction and seen:writable(path) then
    return false
  end
  return path == "" or self.layout.landlock_abi < 3 or paths.holder(path, seen.write) ~= nil
end

---The command's variables, with those that have to be different in this sandbox.
---@param env table<string, string>
---@return table<string, string>
function Sandbox:environment(env)
  local wanted, changes =
    env.TMPDIR, tables.overlay(self.variables, self.view.git and self.view.git.env)
  if self.is_routed and network.has_other_proxy(self.view.settings, env) then
    changes = tables.overlay(changes, net.variables())
  end
  local real = wanted and wanted:find("^/") and paths.resolve(wanted)
  local usable = real and self.view:writable(real) and core.files.type(real) == "directory"
  changes.TMPDIR = not usable and (wanted or self.tmp ~= "/tmp") and (self.tmp_name or self.tmp)
    or nil
  if self.engine == "landlock" and self.view.tmp == "workspace" then
    changes.TMUX_TMPDIR = self.tmp_name -- tmux ignores TMPDIR
  end
  if self.view.home and not self.from_image then
    stand_ins.add_variables(self, env, changes)
  end
  if self.keys then
    self.keys:add_variables(env, changes)
  end
  if self.lending then
    self.lending:add_variables(env, changes)
  end
  return next(changes) and tables.overlay(env, changes) or env
end

---@return { engine: string, degraded: string[] }
function Sandbox:report()
  return { engine = self.engine, degraded = core.json.list(tables.sorted_keys(self.degraded)) }
end

---A clean-up that fails does not keep the others from running.
function Sandbox:close()
  local last = table.remove(self.cleanups)
  if last then
    local _ <close> = on_close(function()
      self:close()
    end)
    last()
  end
end

---Whether another command could have the same layout. A transaction, hosts or keys are one's own.
---@return boolean
function Sandbox:is_repeatable()
  local settings = self.view.settings
  local is_one_requests = settings.transaction or self.keys or self.lending
  return not is_one_requests and not network.lists_hosts(settings)
end

---Whether what the layout rests on, other than files, is still the same.
---@return boolean
function Sandbox:is_current()
  local masked = self.view.masked
  return self.environment_text == core.environment_text()
    and tables.equal(self.view.roots, state.roots())
    and tables.equal(masked, masked and host_sockets.list())
end

---A sandbox for another command, with the same layout.
---@return Sandbox
function Sandbox:clone()
  local clone = setmetatable(tables.copy(self), Sandbox)
  clone.baselines, clone.cleanups, clone.opened, clone.holds_state = {}, {}, core.wall_clock(), nil
  clone.supervisor, clone.serving, clone.hints, clone.failure = nil, nil, nil, nil
  clone.process, clone.loopback, clone.routes, clone.proxy, clone.said = nil, nil, nil, nil, {}
  if self.holds_state then
    clone:hold_state()
  end
  clone:remember({})
  return clone
end

local sandbox = {}

local HOME_AS_WORKSPACE = "the workspace holds the home folder, which sandbox.home closes but for "
  .. "what tools need; run in a project's own folder, or name more in sandbox.read"
local UNUSED_IMAGE = "warning: no container is used: sandbox.image and sandbox.extra_args need "
  .. 'sandbox.engine = "docker" or "podman"'

---@param name string
---@return { isolation: (fun(settings: SandboxSettings): core.Isolation), lay_out: fun(box: Sandbox) }
function sandbox.engine(name)
  return name == "namespaces" and namespaces or name == "landlock" and landlock or container
end

---@param box Sandbox
---@param named table<string, true> the caches that the command is likely to use
local function prepare_caches(box, named)
  local home = box.view.home
  make_usable(box.view.cache)
  if home and home.is_for_tools and sandbox.engine(box.engine) ~= container then
    box.caches = caches.prepare(box.view, named)
  end
end

---@param box Sandbox
local function offer_keys(box)
  box.keys = new_keys(box.view, function()
    return box.proxy or box:open_proxy()
  end)
  box:defer(function()
    box.keys:close()
  end)
  box.keys:open()
end

---@param box Sandbox
---@param needs SandboxSpec
local function build(box, needs)
  local settings = box.view.settings
  if box.view.home and box.view.home.has_workspace and settings.workspace ~= "/" then
    table.insert(box.warnings, HOME_AS_WORKSPACE)
  end
  if settings.engine == "namespaces" and box.engine ~= "namespaces" then
    box:go_without({ "engine" }, "the namespaces engine does not work here")
  end
  if settings.engine == "auto" and (settings.image or settings.extra_args) then
    table.insert(box.warnings, UNUSED_IMAGE)
  end
  if settings.transaction and not box.transaction then
    fail("a transaction needs a policy to judge it; use lx.load(...):run")
  elseif settings.transaction and box.engine ~= "namespaces" then
    local why = box.why and ": " .. box.why or ""
    fail("sandbox.transaction needs the namespaces engine, not %s%s", box.engine, why)
  end
  if box.view.cache or settings.transaction or box.view.state_mask.tree then
    box:hold_state() -- in a writable tree, a command could otherwise make a state of its own
  end
  if box.view.cache then
    prepare_caches(box, needs.caches or {})
  end
  if settings.keys and sandbox.engine(box.engine) ~= container and keys_wanted(box.view) then
    offer_keys(box)
  end
  box.lending = settings.opens_tls and sandbox.engine(box.engine) ~= container and new_lending(box)
    or nil
  sandbox.engine(box.engine).lay_out(box)
  local is_recorded = box.layout and box.layout.supervision and box.layout.supervision.kept
  box:degrade("history", box.recorded and box.view.write[1] and not is_recorded)
  box:remember(needs.logs or {})
end

---@param settings SandboxSettings
---@param engine string
---@param why string? the reason that a better engine is not used
---@param needs SandboxSpec
---@return Sandbox
function sandbox.open(settings, engine, why, needs)
  local box = setmetatable({ engine = engine, view = view.of(settings), why = why }, Sandbox)
  box.degraded, box.warnings, box.guarded, box.baselines, box.cleanups = {}, {}, {}, {}, {}
  box.variables, box.opened, box.transaction = {}, core.wall_clock(), needs.transaction
  box.caches, box.environment_text, box.programs = {}, core.environment_text(), needs.programs
  box.said, box.has_agent = {}, needs.guest ~= nil
  box.recorded = not settings.transaction and needs.recorded or nil
  local built, problem = pcall(build, box, needs)
  if not built then
    box:close()
    error(problem, 0)
  end
  return box
end

return sandbox
