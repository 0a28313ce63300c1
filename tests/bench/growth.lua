-- How the cost grows at ten times the size.
local scene = require "support.scene"

local loop = require "luaexec.base.loop"

local PROGRAM = scene.program

local function listing(count, format)
  local items = {}
  for index = 1, count do
    items[index] = format:format(index)
  end
  return table.concat(items, ", ")
end

local function compare(self, what, rounds, sizes, command_for)
  self.ratio(what, self:race(rounds, command_for(sizes[1]), command_for(sizes[2])))
end

local function rules(self)
  compare(self, "1,000 rules, to 100", 100, { 1000, 100 }, function(count)
    local policy = ('{ extends = "workspace", rules = { %s } }'):format(
      listing(count, '{ deny = "tool%d run" }')
    )
    return { PROGRAM, self:policy(policy), "--", "/bin/true" }
  end)
end

local function hidden_paths(self)
  self:sh("touch ~/secret{1..200}")
  compare(self, "200 hidden paths, to 20", 100, { 200, 20 }, function(count)
    local policy = ('{ extends = "workspace", sandbox = { hide = { %s } } }'):format(
      listing(count, '"~/secret%d"')
    )
    return { PROGRAM, self:policy(policy), "--", "/bin/true" }
  end)
end

local function variables(self)
  compare(self, "2,000 variables, to 200", 100, { 2000, 200 }, function(count)
    local words = { "HOME=" .. self.home }
    for index = 2, count do
      words[index] = ("VARIABLE_%d=some value"):format(index)
    end
    return table.move({ "--", PROGRAM, "workspace", "--", "/bin/true" }, 1, 5, count + 1, words)
  end)
end

local function secrets(self)
  self:sh(
    "for i in {1..40}; do cat " .. scene.source .. "/lua/luaexec/*/*.lua; done | head -c 16M >text"
  )
  compare(self, "capturing 1 GB of text with 100 secrets, to 1", 5, { 100, 1 }, function(count)
    local argv = { "/usr/bin/env" }
    for index = 2, count do
      argv[index] = ("TOKEN_%d=%016x%016x"):format(index, math.random(0), math.random(0))
    end
    return table.move(
      { PROGRAM, "--json", "workspace", "for i in {1..64}; do cat text; done" },
      1,
      4,
      count + 1,
      argv
    )
  end)
end

local function globs(self)
  local policy = self:policy('{ extends = "workspace", sandbox = { hide = { "**/*.pem" } } }')
  compare(self, "a `hide` glob over 500,000 files, to 50,000", 5, { 500, 50 }, function(folders)
    self:sh(
      ("mkdir ../w%d; cd ../w%d; for d in {1..%d}; do mkdir $d; touch $d/{1..1000}; done"):format(
        folders,
        folders,
        folders
      )
    )
    return { PROGRAM, "-C", "../w" .. folders, policy, "--", "/bin/true" }
  end)
end

local function home(self)
  compare(self, "a home with 100,000 files, to 1,000", 100, { 100000, 1000 }, function(count)
    local script =
      [[mkdir ../h%d; cd ../h%d; for top in . .config .local/share .npm/_cacache/index-v5; do
      mkdir -p $top; seq -f "$top/%%g" %d | xargs touch
    done]]
    self:sh(script:format(count, count, count // 4))
    return {
      ("HOME=%s/h%d"):format(self.root, count),
      "--",
      PROGRAM,
      "workspace",
      "--",
      "/bin/true",
    }
  end)
end

-- Each run is the first in a workspace of its own.
local function workspaces(self)
  compare(
    self,
    "a first start among 20,000 workspaces, to 2,000",
    30,
    { 20000, 2000 },
    function(count)
      local state = ("%s/state%d"):format(self.root, count)
      self:sh(
        ("mkdir -pm700 %s/luaexec; cd $_; seq -f %%016g %d | xargs mkdir"):format(state, count)
      )
      local line = 'XDG_STATE_HOME=$1 exec "$0" -C "$(mktemp -d -p ../outside)" agent -- /bin/true'
      return { "/bin/sh", "-c", line, PROGRAM, state }
    end
  )
end

local function entries(self)
  compare(self, "a change after 2,000 in the history, to 200", 30, { 2000, 200 }, function(count)
    local folder = self:sh(("mkdir ../e%d; cd $_; pwd"):format(count)):sub(1, -2)
    local server = require("support.server")(self, "agent", { flags = { "-C", folder } })
    for _ = 1, count do
      assert(server:run("echo $RANDOM >f").ok)
    end
    server:finish()
    return { PROGRAM, "-C", folder, "agent", "echo $RANDOM >f" }
  end)
end

local function cpu_ticks(pid)
  local file <close> = assert(io.open(("/proc/%d/stat"):format(pid)))
  local user, system = file:read("a"):match("%) " .. ("%S+ "):rep(11) .. "(%d+) (%d+)")
  return tonumber(user) + tonumber(system)
end

local function sessions(self)
  local server =
    require("support.server")(self, '{ extends = "workspace", tools = { max_sessions = 640 } }')
  local memory, start =
    { [0] = server:at_rest().memory }, { cmd = "exec sleep 600", yield_time_ms = 250 }
  for batch = 1, 10 do
    local ids = {}
    for index = 1, 64 do
      ids[index] = server:send("tool", { name = "exec_command", arguments = start })
    end
    for _, id in ipairs(ids) do
      assert(server:result(id).data.session_id)
    end
    memory[batch] = server:footprint().memory
  end
  self.ratio(
    "the server's memory with 640 idle sessions, to 64",
    memory[10] / 1024,
    memory[1] / 1024,
    "MiB"
  )
  loop.sleep(1)
  local before = cpu_ticks(server:pid())
  loop.sleep(3)
  self.figure(
    "its CPU time in 3 idle seconds",
    ("%d ticks"):format(cpu_ticks(server:pid()) - before)
  )
end

return {
  growth = function(self)
    for _, measure in ipairs({
      rules,
      hidden_paths,
      variables,
      secrets,
      globs,
      home,
      workspaces,
      entries,
      sessions,
    }) do
      measure(self)
    end
  end,
}
