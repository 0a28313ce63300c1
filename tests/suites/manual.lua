-- The manual's examples work, and what it points to exists.
local core = require "luaexec.core"
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

function suite:pages()
  local pages = { ["README.md"] = self:read(scene.source .. "/README.md") }
  for name in pairs(core.files.list(scene.source .. "/docs")) do
    pages["docs/" .. name] = name:find("%.md$") and self:read(scene.source .. "/docs/" .. name)
      or nil
  end
  return pages
end

local function blocks(page, language)
  return page:gmatch("\n```" .. language .. "\n(.-\n)```")
end

-- A whole policy, a rule, or some of a policy's fields.
local function as_policy(code)
  if ("\n" .. code):find("\nreturn {") then
    return code
  end
  return ("return { " .. (code:find("^{") and "rules = { %s }" or "%s") .. " }"):format(code)
end

function suite:test_every_lua_example_is_a_sound_policy_or_a_script_that_runs()
  local count = 0
  for name, page in pairs(self:pages()) do
    for code in blocks(page, "lua") do
      count = count + 1
      if load(as_policy(code)) and not code:find("^lx%.") then
        local outcome =
          self:luaexec({ "check", self:write("p.lua", as_policy(code)), "--", "true" })
        lu.assertTrue(outcome.exit_code ~= 125, name .. ": " .. outcome.stderr)
      else
        local env = { LUA_CPATH = scene.build .. "/?.so", LD_PRELOAD = os.getenv("LD_PRELOAD") }
        local script = code:find('require "luaexec"') and code
          or 'local lx = require "luaexec"\n' .. code
        local outcome = self:spawn({ "lua5.4", "-" }, { stdin = script, env = env }).wait()
        lu.assertEquals(outcome.exit_code, 0, name .. ": " .. outcome.stderr)
      end
    end
  end
  lu.assertTrue(count > 10)
end

function suite:test_the_readmes_policy_and_commands_do_what_it_says_under_both_engines()
  local readme = self:pages()["README.md"]
  local policy, commands = blocks(readme, "lua")(), readme:match("```sh\n(luaexec .-)```")
  self:write("Makefile", "test:\n\t@echo CI=$$CI\n")
  for _, engine in ipairs({ "auto", "landlock" }) do
    self:write("ci.lua", (policy:gsub("sandbox = {", '%0 engine = "' .. engine .. '",')))
    local env = { PATH = scene.build .. ":" .. self.env.PATH }
    local printed = self:spawn({ "sh", "-c", commands }, { env = env }).wait().stdout
    lu.assertStrMatches(printed, 'CI=1\n{.*"status":"ok".*}\nask: .*')
  end
end

local function anchors(page)
  local found = {}
  for title in page:gmatch("\n#+ ([^\n]+)") do
    found[title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return found
end

function suite:test_every_link_and_path_leads_somewhere()
  for name, page in pairs(self:pages()) do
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
  for file, test in self:pages()["docs/security.md"]:gmatch("`([%w_]+)%.(test_[%w_]+)`") do
    lu.assertStrContains(
      self:read(("%s/tests/suites/%s.lua"):format(scene.source, file)),
      test .. "("
    )
    count = count + 1
  end
  lu.assertTrue(count > 20)
end

return suite
