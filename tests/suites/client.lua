-- The Python and Node clients, through the programs in tests/clients.
local hosts = require "support.hosts"
local lu = require "luaunit"
local scene = require "support.scene"

local suite = scene.suite()

local PYTHON, NODE = "tests/clients/test_python.py", "tests/clients/node.test.mjs"

local function with_policy(self)
  local env = hosts.client_env()
  env.POLICY = self:policy(hosts.POLICY)
  return { env = env }
end

for class, body in hosts.source(PYTHON):gmatch("class (%w+)(.-)\n\n\n") do
  for name in body:gmatch("def test_([%w_]+)") do
    suite[("test_python_%s_%s"):format(class:lower(), name)] = function(self)
      self:needs(hosts.python)
      local argv = { hosts.python, scene.source .. "/" .. PYTHON, class .. ".test_" .. name }
      local outcome = self:spawn(argv, with_policy(self)).wait()
      lu.assertStrMatches(outcome.stderr, "%.\n%-+\nRan 1 test in %S+\n\nOK\n")
    end
  end
end

for _, name in ipairs(hosts.names(NODE, "\n  async ([%w_]+)%(")) do
  suite["test_node_" .. name] = function(self)
    self:needs("node")
    local argv = { "node", scene.source .. "/" .. NODE, name }
    lu.assertEquals(hosts.succeeds(self, argv, with_policy(self)), "passed\n")
  end
end

function suite:test_the_python_client_installs_from_its_folder()
  self:needs(hosts.python)
  -- From a copy, because pip builds in the folder; with the system's setuptools, to stay offline.
  self:sh(hosts.python .. [[ -m venv --without-pip --system-site-packages venv
    cp -r "$SOURCE/src/clients/python" client
    venv/bin/python -m pip install --no-index --no-build-isolation ./client
    rm -r client
    ls venv/lib/*/site-packages/luaexec/py.typed]], { env = hosts.env })
  local script = [[
from importlib.metadata import version
import luaexec
with luaexec.Client("readonly") as client:
    print(client.run(["echo", "luaexec", version("luaexec")])["stdout"], end="")]]
  local options = { env = { PATH = hosts.client_env().PATH } }
  lu.assertEquals(
    hosts.succeeds(self, { "venv/bin/python", "-c", script }, options),
    self:luaexec({ "--version" }).stdout
  )
end

function suite:test_the_node_client_installs_from_its_folder()
  hosts.install_node_client(self)
  lu.assertTrue(self:exists("node_modules/luaexec/luaexec.d.ts"))
  local version = self:read("node_modules/luaexec/package.json"):match('"version": "(.-)"')
  self:write(
    "host.mjs",
    [[
    import { open } from "luaexec";
    const client = await open("readonly");
    process.stdout.write((await client.run(["echo", "luaexec", process.argv[2] ])).stdout);
    await client.close();]]
  )
  lu.assertEquals(
    hosts.succeeds(self, { "node", "host.mjs", version }, { env = hosts.client_env() }),
    self:luaexec({ "--version" }).stdout
  )
end

return suite
