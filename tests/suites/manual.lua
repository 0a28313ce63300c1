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

-- For each folder, one file by which it imports from each other folder.
function suite:imports(tree, glob, pattern, folder_of)
  local edges, count = {}, 0
  for file in
    self:sh(("find * -name '%s'"):format(glob), { cwd = scene.source .. tree }):gmatch("%S+")
  do
    local from = file:match("^(.*)/") or ""
    edges[from] = edges[from] or {}
    for name in hosts.source(tree .. "/" .. file):gmatch(pattern) do
      local to = folder_of(name)
      edges[from][to], count = to ~= from and file or nil, count + 1
    end
  end
  lu.assertTrue(count > 100)
  return edges
end

local function find_cycle(edges, folder, trail)
  if trail[folder] then
    return trail[folder] == "open" and folder or nil
  end
  trail[folder] = "open"
  for to, file in pairs(edges[folder] or {}) do
    local cycle = find_cycle(edges, to, trail)
    if cycle then
      return file .. " -> " .. cycle
    end
  end
  trail[folder] = "done"
end

local function folder_of_module(name)
  local path = name:gsub("%.", "/")
  local is_folder = lx.stat(("%s/lua/luaexec/%s/init.lua"):format(scene.source, path))
  return is_folder and path or path:match("^(.*)/") or "C"
end

function suite:test_imports_point_one_way()
  lu.assertNotNil(find_cycle({ a = { b = "" }, b = { c = "" }, c = { a = "" } }, "a", {}))
  local in_lua = self:imports("/lua/luaexec", "*.lua", '"luaexec%.([%l_.]+)"', folder_of_module)
  local in_c = self:imports("/src", "*.[ch]", '#include "(%l+)/', tostring)
  for _, edges in ipairs({ in_lua, in_c }) do
    for folder in pairs(edges) do
      lu.assertNil(find_cycle(edges, folder, {}))
    end
  end
end

function suite:test_imports_stand_at_the_top()
  local inline = [[grep -rnE '^ .*require[ (]"luaexec\.' lua/luaexec || true]]
  lu.assertEquals(self:sh(inline, { cwd = scene.source }), "")
end

return suite
