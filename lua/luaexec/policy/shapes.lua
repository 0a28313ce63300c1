-- The kinds of value that settings have.
local core = require "luaexec.core"
local lazy = require "luaexec.base.lazy"
local shape = require "luaexec.base.shape"
local tables = require "luaexec.base.tables"
local units = require "luaexec.base.units"

local host_pattern = lazy "luaexec.net.pattern"
local url = lazy "luaexec.logins.url"
local rules = lazy "luaexec.rules"

local shapes = {}

shapes.variable_name = shape.matching("^[^=]+$", "a variable's name")

---@type Shape
shapes.variable_value = shape.either(shape.text, {
  expected = "a number",
  written = "number",
  accept = function(value)
    return type(value) == "number" and tostring(value) or nil
  end,
})

shapes.env = shape.map(shapes.variable_name, shapes.variable_value)

shapes.argv = shape.list(shape.text)
function shapes.argv.refine(argv)
  return #argv == 0 and "is empty: it needs a program" or nil
end

shapes.time = shape.or_false(shape.duration)

shapes.grace = shape.either(shape.duration, {
  expected = "0",
  type = "number",
  accept = function(value)
    return units.duration(value)
  end,
})

-- The kernel's smallest quota is a hundredth of its period.
shapes.cores = shape.positive(function(value)
  return type(value) == "number" and value >= 0.01 and value <= 65536 and value or nil
end, "a number of cores from 0.01 to 65536, such as 2 or 0.25", "number")

-- No program starts in less, and a bare number this small was meant as MiB.
shapes.memory = shape.positive(function(value)
  local bytes = shape.size.accept(value)
  return bytes and bytes >= 1 << 20 and bytes or nil
end, 'a size of 1 MiB or more, such as "512M"', "integer", true)

---@param signature string
---@return Shape
function shapes.callback(signature)
  return tables.overlay(shape.callback, { type = "function", written = signature })
end

shapes.decision = shape.choice("allow", "ask", "deny")

---@type Shape
shapes.pattern = {
  expected = 'a pattern, such as "git push"',
  accept = function(value)
    local problem = type(value) == "string" and rules.problem(value)
    return not problem and shape.text.accept(value) or nil, problem or nil
  end,
}

---@type Shape
local HOST = {
  expected = 'a host, such as "example.com" or "*.example.com:443"',
  accept = function(value)
    return shape.name.accept(value) and host_pattern.parse(value) and value or nil
  end,
}

shapes.rule = shape.record({
  allow = shapes.pattern,
  ask = shapes.pattern,
  deny = shapes.pattern,
  reason = shape.text,
  needs = shape.matching("^%a[%w_]*$", 'a name, such as "network"'),
  hosts = shape.either(shape.list(HOST), shape.choice("auto")),
  at_exec = shape.boolean,
  when = shapes.callback("fun(command: luaexec.Command, request: luaexec.Request): any, string?"),
}, function(rule)
  local count = (rule.allow and 1 or 0) + (rule.ask and 1 or 0) + (rule.deny and 1 or 0)
  return count ~= 1 and "needs exactly one of allow, ask and deny"
    or rule.deny and rule.needs and "has `needs`, but what is denied needs nothing"
    or rule.hosts and rule.needs ~= "network" and 'has `hosts`, which go with needs = "network"'
    or nil
end)
shapes.rule.literal = true

---@type Shape
shapes.path = {
  expected = "a path",
  accept = function(value)
    local path, problem = shape.name.accept(value)
    if path and path:find("^~[^/]") then
      return nil, "starts with ~NAME, which is not expanded; write the whole path, or ./" .. path
    elseif path and path:find("^%$[%a_{]") then
      return nil,
        "starts with a variable, which is not expanded; use ~ or os.getenv, or write ./" .. path
    end
    return path, problem
  end,
}

---@type Shape
shapes.grant = {
  expected = '"write:PATH", "read:PATH" or "connect:HOST:PORT"',
  accept = function(value)
    if shape.name.accept(value) and value:find("^connect:") then
      local host = host_pattern.parse(value:match(":(.*)"))
      return host and host.port and value or nil
    end
    local path = type(value) == "string"
      and (value:match("^write:(.+)") or value:match("^read:(.+)"))
    if path then
      local accepted, problem = shapes.path.accept(path)
      return accepted and value, problem and "has a path that " .. problem
    end
  end,
}

---@type Shape
shapes.standing_grant = {
  expected = '"write:PATH", "read:PATH", "connect:HOST:PORT" or "exec:COMMAND"',
  accept = function(value)
    if shape.text.accept(value) and value:find("^exec:.") then
      return value
    end
    return shapes.grant.accept(value)
  end,
}

---@type Shape
shapes.system_call = {
  expected = "the name of a system call",
  accept = function(value)
    return shape.name.accept(value) and core.is_system_call(value) and value or nil
  end,
}

---@type Shape
shapes.user = {
  written = "string|integer",
  expected = '"uid" or "uid:gid", in numbers',
  accept = function(value)
    local text = math.type(value) == "integer" and tostring(value) or shape.name.accept(value)
    local uid, gid = (text or ""):match("^(%d+):?(%d*)$")
    return uid and math.max(tonumber(uid) or 0, tonumber(gid) or 0) < 0xffffffff and text or nil
  end,
}

shapes.cache_name = shape.matching("^[%w_][%w_.+-]*$", "a name of letters, digits and _.+-")

local ALLOW = shape.either(shape.list(HOST), shape.callback)
ALLOW.takes_function = true
ALLOW.type = "string[]|fun(host: string, port: integer, request: any): any"

local PORTS = shape.list({
  expected = "a port, from 1 to 65535",
  type = "integer",
  accept = function(value)
    local port = type(value) == "number" and math.tointeger(value)
    return port and port >= 1 and port <= 65535 and port or nil
  end,
})

shapes.network = shape.record({
  allow = ALLOW,
  internal = shape.list(HOST),
  host_ports = PORTS,
  publish = shape.either(PORTS, shape.boolean),
  on_unavailable = shape.choice("error", "warn"),
})

shapes.hosts = shape.list(HOST)

shapes.history = shape.record({ age = shape.duration, size = shape.size })

local ALLOW_REQUEST =
  shapes.callback("fun(method: string, path: string, request: luaexec.Request): boolean?")

shapes.credential = shape.record({
  env = shapes.variable_name,
  file = shapes.path,
  value = shapes.callback("fun(request: luaexec.Request): string?"),
  header = shape.matching("^[%w_-]+$", 'the name of a header, such as "Authorization"'),
  hosts = shape.list(HOST),
  path = shape.either(
    shape.matching("^/", "a path that starts with /"),
    shape.matching("^%*[^*]+$", 'an ending such as "*.tgz"')
  ),
  roots = shapes.path,
  also_in = shape.list(shape.choice("query", "body")),
  allow = ALLOW_REQUEST,
}, function(entry)
  return not (entry.hosts and entry.hosts[1]) and "needs `hosts`, to which it may be sent"
    or entry.file and entry.value and "has both `file` and `value`, but can have only one source"
    or not (entry.env or entry.file or entry.value) and "needs `env`, `file` or `value`"
    or not (entry.env or entry.header) and "needs `env` for its stand-in, or `header`"
    or nil
end)
shapes.credential.literal = true

---@type Shape
shapes.server = {
  expected = 'a host or a URL, such as "example.com:443" or "https://example.com/v1"',
  accept = function(value)
    return HOST.accept(value) or shape.name.accept(value) and url.parse(value) and value or nil
  end,
}

---@type Shape
shapes.relative_path = {
  expected = "a relative path with no .. in it",
  accept = function(value)
    local is_inside = shape.name.accept(value) and not ("/" .. value .. "/"):find("/%.?%.?/")
    return is_inside and value or nil
  end,
}

local ENTRIES = shape.list(shapes.relative_path, true)

shapes.agents_folder = shape.record({
  from = shapes.path,
  copy = shape.list(shapes.path, true),
  read = ENTRIES,
  link = ENTRIES,
  share = ENTRIES,
  edit = shape.map(
    shape.name,
    shapes.callback("fun(text: string, variables: table<string, string>): string")
  ),
})

shapes.agents_key = shape.record({
  env = shapes.variable_name,
  file = shapes.path,
  field = shape.name,
  command = shapes.argv,
  hosts = shape.list(shapes.server),
  allow = ALLOW_REQUEST,
}, function(key)
  return not key.hosts and "needs `hosts`, to which it may be sent"
    or not key.env == not key.file and "needs one of `env` and `file`"
    or key.file and not key.field and "needs the `field` of its `file`"
    or nil
end)
shapes.agents_key.literal = true

shapes.agents_login = shape.record({
  file = shapes.path,
  url = shape.matching("^https?://[^/]+/", "the URL that gives out tokens"),
  hosts = shape.list(shapes.server),
  allow = ALLOW_REQUEST,
  access_token = shape.name,
  refresh_token = shape.name,
  id_token = shape.name,
  expires_at = shape.name,
  renewed_at = shape.name,
}, function(login)
  local is_whole = login.file
    and login.url
    and login.hosts
    and login.access_token
    and login.refresh_token
  return not is_whole and "needs `file`, `url`, `hosts`, `access_token` and `refresh_token`" or nil
end)
shapes.agents_login.literal = true

---@type Shape
local SSH_REMOTE = {
  expected = 'an ssh remote, such as "git@example.com:team/app.git" or "git@example.com:"',
  accept = function(value)
    local remote = shape.name.accept(value) and url.of_remote(value)
    return remote and remote.scheme == "ssh" and value or nil
  end,
}

shapes.keys = shape.record({
  sign = shape.boolean,
  fetch = shape.list(SSH_REMOTE),
  push = shape.list(SSH_REMOTE),
})

local PLACE = shape.matching("^[/~$][^\0]*$", "a path that starts with /, ~ or a variable")
local PLACES, TEXTS = shape.list(PLACE), shape.list(shape.name)

local TOOL_CACHE = shape.record({
  from = PLACE,
  name = shapes.cache_name,
  link = TEXTS,
  copy = TEXTS,
  skip = TEXTS,
  set = shape.map(shapes.variable_name, shape.text),
  commands = TEXTS,
  signs = TEXTS,
  in_place = shape.boolean,
  same_path = shape.boolean,
  hard_links = shape.boolean,
  holds_settings = shape.boolean,
  only_for_commands = shape.boolean,
}, function(cache)
  return not cache.from and "needs `from`" or nil
end)

shapes.tool = shape.record({
  variables = shape.map(shapes.variable_name, PLACE),
  programs = PLACES,
  installations = TEXTS,
  read = PLACES,
  settings = PLACES,
  settings_variable = shapes.variable_name,
  secrets = PLACES,
  caches = shape.list(TOOL_CACHE),
  hosts = shape.list(HOST),
  registries = shape.record({
    programs = TEXTS,
    variables = TEXTS,
    files = TEXTS,
    main = TEXTS,
    netrc = shape.boolean,
  }),
})

shapes.extra_args = shape.list(shape.text)
function shapes.extra_args.refine(words)
  for _, word in ipairs(words) do
    if word == "--name" or word:find("^%-%-name=") then
      return "cannot have --name: luaexec ends the container by the name that it gives it"
    end
  end
end

return shapes
