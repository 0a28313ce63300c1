-- Other sandboxes beside luaexec's `agent`. Each has a writable workspace and no network.
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local PEERS = os.getenv("LUAEXEC_PEERS")

local SETTINGS = [[{
  "filesystem": { "allowWrite": [".", "/tmp"], "denyWrite": [], "denyRead": ["~/.ssh"] },
  "network": { %s }
}]]

local WORK = {
  { "a start", 20, "true" },
  {
    "`grep -r` over 9,000 files, 10 times",
    5,
    "for i in {1..10}; do grep -r nowhere read; done; true",
  },
  { "unpacking and removing them", 5, "tar -xmf tree.tar && rm -r tree" }, -- landstrip fails on times
  { "compiling the supervisor", 3, "cc -O2 -D_GNU_SOURCE -Isrc -c src/supervisor/*.c && rm *.o" },
}

-- Their own programs, without the scripts that npm puts before them.
local function sandboxes(self)
  local function program(name)
    return self
      :sh(("find %s -type f -path '*-linux-*' -name %s"):format(PEERS, name))
      :match("[^\n]+")
  end
  local landstrip = self:write("../landstrip.json", SETTINGS:format('"allowNetwork": false'))
  local runtime =
    self:write("../runtime.json", SETTINGS:format('"allowedDomains": [], "deniedDomains": []'))
  return {
    { "bubblewrap", self:bubblewrap() },
    { "luaexec", { scene.program, "--approve", "agent", "--" } },
    { "landstrip", { program("landstrip"), "run", "-p", landstrip, "--" } },
    { "sandbox-runtime", { PEERS .. "/node_modules/.bin/srt", "--settings", runtime, "--" } },
    { "Codex", { program("codex"), "sandbox", "-c", 'sandbox_mode="workspace-write"', "--" } },
  }
end

return {
  peers = function(self)
    self:make_tree()
    self:sh(("cp -r %s/src .; mv tree read"):format(scene.source))
    local all = sandboxes(self)
    for _, work in ipairs(WORK) do
      local script = { "/bin/bash", self:write("work.sh", work[3]) }
      local commands = { script }
      for index, sandbox in ipairs(all) do
        commands[index + 1] = tables.append(tables.copy(sandbox[2]), script)
      end
      local times = { self:race(work[2], table.unpack(commands)) }
      for index, sandbox in ipairs(all) do
        self.ratio(
          ("%s, in %s, to outside"):format(work[1], sandbox[1]),
          times[index + 1],
          times[1]
        )
      end
    end
  end,
}
