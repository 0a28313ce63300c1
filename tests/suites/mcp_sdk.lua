-- `luaexec mcp` with the official TypeScript clients, one for each era: see tests/mcp/client.mjs.
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local FOLDER = scene.source .. "/tests/mcp"
local POLICY =
  '{ extends = "workspace", rules = { { ask = "touch", reason = "It makes a file." } } }'

for _, client in ipairs({ "handshake", "stateless" }) do
  for _, scenario in ipairs({ "tools", "image", "approval", "held", "cancelling" }) do
    suite[("test_%s_with_the_%s_client"):format(scenario, client)] = function(self)
      self:needs("node")
      lu.skipIf(
        not self:exists(FOLDER .. "/node_modules/@modelcontextprotocol/client"),
        "the SDK is not installed: npm install --prefix tests/mcp"
      )
      local argv = {
        "node",
        FOLDER .. "/client.mjs",
        client,
        scenario,
        scene.program,
        "mcp",
        self:policy(POLICY),
      }
      local outcome = self:spawn(argv).wait()
      lu.assertEquals(outcome.stdout, "passed\n", outcome.stderr)
    end
  end
end

return suite
