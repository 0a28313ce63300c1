-- What the manual points to exists, and what it says of the source holds.
local hosts = require "support.hosts"
local lu = require "luaunit"
local lx = require "luaexec"
local pages = require "support.pages"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local function anchors(page)
  local found = {}
  for title in page:gmatch("\n#+ ([^\n]+)") do
    found[title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return found
end

function suite:test_every_link_and_path_leads_somewhere()
  for name, page in pairs(pages()) do
    local folder = scene.source .. "/" .. (name:match("^.*/") or "")
    for file, anchor in page:gmatch("%]%(([%w/._-]*)#?([%w_-]*)%)") do
      local target = file == "" and page or self:read(folder .. file)
      lu.assertTrue(
        target and (anchor == "" or anchors(target)[anchor]) or false,
        name .. ": " .. file .. "#" .. anchor
      )
    end
    for path in page:gmatch("`(%a+/[%w/._-]+)`") do
      local in_tree = tables.set("lua src tests policies")[path:match("^%a+")]
      lu.assertTrue(
        not in_tree or lx.stat(scene.source .. "/" .. path) ~= nil,
        name .. ": " .. path
      )
    end
  end
end

function suite:test_every_promise_names_a_test_that_exists()
  local count = 0
  for file, test in pages()["docs/security.md"]:gmatch("`([%w_]+)%.(test_[%w_]+)`") do
    lu.assertStrContains(
      self:read(("%s/tests/suites/%s.lua"):format(scene.source, file)),
      test .. "("
    )
    count = count + 1
  end
  lu.assertTrue(count > 20)
end

function suite.test_the_packages_to_install_are_those_that_try_installs()
  local listed = hosts.source("docs/install.md"):match("apt%-get install ([^\n]*)")
  local installed = hosts.source("cmake/setup.sh"):match("build_packages=%((.-)%)")
  listed = listed:gsub("build%-essential", "make gcc libc6-dev")
  lu.assertEquals(tables.set(listed), tables.set(installed))
end

-- As in docs/architecture.md. A module imports only from its own layer and from earlier ones.
local LAYERS = {
  "core layers socket storage witness console toolkit", -- in C
  "base",
  "sandbox process limits container proxy transaction writer",
  "shell",
  "rules",
  "policy pipeline audit",
  "api primitives handles tools",
  "hosts",
  "cli",
}

-- A policy's own `require` gives it the API.
local AGAINST_THE_ORDER = { ["policy/init.lua"] = "api" }

local function layer_of(name)
  for layer, names in ipairs(LAYERS) do
    if tables.set(names)[name] then
      return layer
    end
  end
  error(name .. " is in no layer")
end

function suite:test_imports_point_one_way()
  local wrong, count = {}, 0
  for file in
    self:sh("find * -name '*.lua'", { cwd = scene.source .. "/lua/luaexec" }):gmatch("%S+")
  do
    for name in hosts.source("lua/luaexec/" .. file):gmatch('"luaexec%.(%l+)') do
      local upward = layer_of(name) > layer_of(file:match("%l+"))
      wrong[#wrong + 1] = upward and AGAINST_THE_ORDER[file] ~= name and file .. " -> " .. name
        or nil
      count = count + 1
    end
  end
  lu.assertEquals(wrong, {})
  lu.assertTrue(count > 100)
end

return suite
