-- PathSnapshot stops holding as soon as one of its paths would look different, in every test bed.
local core = require "luaexec.core"
local loop = require "luaexec.base.loop"
local lu = require "luaunit"
local scene = require "support.scene"
local path_cache = require "luaexec.path_cache"

local suite = scene.suite()

local files = core.files

function suite:setUp()
  getmetatable(self).setUp(self)
  self:needs_local_files()
end

local function gathered(look, ...)
  local snapshot <close> = path_cache.record()
  look(...)
  return snapshot
end

local function read(path)
  files.open(path, "read"):close()
end

-- Each change is made in a tree of its own, and would leave the others' snapshot alone.
function suite:assert_each_is_noticed(look, path, changes)
  for index in ipairs(changes) do
    self:sh("n=" .. index .. "; mkdir -p $n/a/b; echo text >$n/a/b/file; ln $n/a/b/file twin$n")
  end
  loop.sleep(2.1) -- nothing is remembered about the contents of a file that has just changed
  for index, change in ipairs(changes) do
    local snapshot = gathered(look, self:path(index .. "/" .. path))
    lu.assertTrue(snapshot:is_current(), change)
    self:sh(("cd %d; twin=../twin%d; %s"):format(index, index, change))
    lu.assertFalse(snapshot:is_current(), change)
  end
end

function suite:test_a_path_that_appears()
  self:assert_each_is_noticed(files.type, "a/c/new", {
    "mkdir a/c; touch a/c/new",
    "touch a/c",
    "ln -s b a/c",
    "mkdir -p z/c/new; mv a old; mv z a",
  })
end

function suite:test_a_path_that_is_replaced_or_changes_its_mode()
  self:assert_each_is_noticed(files.type, "a/b/file", {
    "rm a/b/file",
    "touch other; mv other a/b/file",
    "mv a real; ln -s real a",
    "chmod 400 $twin",
  })
end

function suite:test_contents_that_change()
  self:assert_each_is_noticed(read, "a/b/file", { "echo >>a/b/file", "echo TEXT >$twin" })
end

function suite:test_contents_that_change_through_a_mapping()
  self:needs("python3")
  local path = self:write("file", "text")
  loop.sleep(2.1)
  local snapshot = gathered(read, path)
  lu.assertTrue(snapshot:is_current())
  self:spawn(require("support.probe").python([[
import mmap
mapping = mmap.mmap(os.open("file", os.O_RDWR), 0)
mapping[:] = b"TEXT"
time.sleep(120)]]))
  scene.eventually("the write", function()
    return self:read("file") == "TEXT"
  end)
  lu.assertFalse(snapshot:is_current())
end

function suite:test_a_listing_that_changes()
  self:assert_each_is_noticed(files.list, "a/b", { "touch a/b/new", "mv a/b/file ." })
end

function suite:test_a_folder_on_the_way_makes_no_difference_until_the_path_appears()
  local snapshot = gathered(files.type, self:path("a/b"))
  self:sh("mkdir a")
  lu.assertTrue(snapshot:is_current())
  self:sh("mkdir a/b")
  lu.assertFalse(snapshot:is_current())
end

function suite:test_a_process_that_ends()
  local running = self:spawn({ "sh", "-c", "echo $$; exec sleep 99" })
  scene.eventually("its pid", function()
    return running.stdout:text():find("\n")
  end)
  local snapshot = gathered(files.type, "/proc/" .. running.stdout:text():match("%d+"))
  running.process:close()
  lu.assertFalse(snapshot:is_current())
end

-- Runs Lua that has `snapshot`, which is about folder/new.
function suite:with_snapshot(wrapper, code)
  self:write("script.lua", [[require "luaexec"
    local path_cache, core = require "luaexec.path_cache", require "luaexec.core"
    local snapshot <close> = path_cache.record()
    core.files.type(core.current_folder() .. "/folder/new")
    snapshot:__close()
    ]] .. code)
  lu.skipIf(scene.sanitized, "a stock Lua cannot load a sanitized module")
  local env = { LUA_CPATH = scene.build .. "/?.so" }
  return self:sh("mkdir folder; " .. wrapper .. " lua5.4 script.lua", { env = env })
end

function suite:test_a_mount_on_the_way()
  self:needs_namespaces()
  local code = [[print(snapshot:is_current())
    assert(os.execute("mount -t tmpfs none folder && touch folder/new"))
    print(snapshot:is_current())]]
  lu.assertEquals(self:with_snapshot("unshare --map-root-user --mount", code), "true\nfalse\n")
end

function suite:test_what_is_gathered_inside_counts_for_the_outside()
  local path = self:path("new")
  local earlier = gathered(files.type, path)
  local outer = gathered(function()
    lu.assertFalse(earlier:is_current())
    local _ <close> = path_cache.record()
    files.type(path)
  end)
  lu.assertTrue(outer:is_current())
  self:write("new", "")
  lu.assertFalse(outer:is_current())
end

return suite
