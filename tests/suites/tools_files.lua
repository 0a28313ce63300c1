-- view_image, and what confines both file tools, in every test bed.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local lx = require "luaexec"

local suite = scene.suite()

local PNG = "\x89PNG\r\n\x1a\n"
local UNCONFINED = "{ sandbox = false }"

local function sandboxed(fields)
  return ('{ sandbox = { write = { "." }, %s } }'):format(fields or "")
end

local function patch(...)
  return { patch = "*** Begin Patch\n" .. table.concat({ ... }, "\n") .. "\n*** End Patch" }
end

local function add(path)
  return patch("*** Add File: " .. path, "+new")
end

local function update(path)
  return patch("*** Update File: " .. path, "-old", "+new")
end

local function move(from, to)
  return patch("*** Update File: " .. from, "*** Move to: " .. to)
end

local function delete(path)
  return patch("*** Delete File: " .. path)
end

local function snapshot(self)
  return self:sh("cd ..; find workspace outside home/private -printf '%p %y %s %l\\n' | sort")
end

-- Each patch is refused with these words and changes nothing, and then works with no sandbox.
local function assert_guarded(self, policy, words, patches, prepare)
  local guarded, free = serve(self, policy), serve(self, UNCONFINED)
  self:write("~/private/mark", "")
  for _, arguments in ipairs(patches) do
    prepare()
    local before = snapshot(self)
    guarded:refuses("apply_patch", arguments, words)
    lu.assertEquals(snapshot(self), before, arguments.patch)
    free:uses("apply_patch", arguments)
  end
end

function suite:test_a_patch_writes_only_where_a_command_can()
  self:sh("ln -s ../outside frontend; ln -s ../outside/file link; ln -s ../outside/absent dangling")
  assert_guarded(self, sandboxed(), "outside sandbox.write", {
    add(self.outside .. "/absent"),
    add("../outside/deep/absent"),
    add("frontend/absent"),
    add("dangling"),
    update("link"),
    update("frontend/file"),
    delete("frontend/file"),
    move("inside", "../outside/absent"),
    move("../outside/file", "taken"),
    patch(
      "*** Delete File: inside",
      "*** Add File: made/first",
      "+1",
      "*** Add File: frontend/absent",
      "+2"
    ),
  }, function()
    self:sh("rm -rf ../outside/*; echo old >../outside/file; echo old >inside")
  end)
end

function suite:test_a_read_only_policy_takes_no_patch()
  assert_guarded(
    self,
    "readonly",
    "outside sandbox.write",
    { add("new"), update("file") },
    function()
      self:write("file", "old\n")
    end
  )
end

function suite:test_protected_paths_are_refused_before_anything_is_written()
  local policy = sandboxed('protect = { "locked", "absent", "alias" }')
  assert_guarded(self, policy, "sandbox.protect", {
    add("locked/new"),
    add("absent/new"),
    add("./sub/../locked/new"),
    update("locked/file"),
    update("link"),
    update("aliased"),
    delete("locked/file"),
    delete("alias"),
    move("locked/file", "taken"),
    move("free", "locked/file"),
  }, function()
    self:sh([[rm -rf ./*; mkdir locked sub; echo old | tee locked/file free aliased
      ln -s locked/file link; ln -s aliased alias]])
  end)
end

function suite:test_the_policy_its_log_and_git_hooks_are_protected()
  self:needs("git")
  self:sh("git init -q")
  local policy = self:write("policy.lua", 'return { extends = "workspace", audit = "log" }')
  local server = serve(self, policy)
  for _, path in ipairs({ "policy.lua", "log", ".git/hooks/pre-commit", ".git/config" }) do
    server:refuses("apply_patch", add(path), "sandbox.protect")
  end
  server:uses("apply_patch", add(".git/description"))
  local record = lx.json.decode(self:read("log"):match("([^\n]*)\n$"))
  lu.assertEquals(
    { record.request.kind, record.request.paths },
    { "patch", { ".git/description" } }
  )
  lu.assertEquals(record.sandbox.engine, scene.engine)
end

function suite:test_hidden_files_can_be_neither_seen_nor_patched()
  self:sh("ln -s ~/private frontend")
  local policy = sandboxed('hide = { "~/private" }')
  assert_guarded(self, policy, "sandbox.hide", {
    update("~/private/file"),
    move("frontend/file", "taken"),
    add("frontend/new"),
  }, function()
    self:write("~/private/file", "old\n")
  end)
  self:write("~/private/a.png", PNG)
  for _, path in ipairs({
    "~/private/a.png",
    "frontend/a.png",
    "/proc/self/root" .. self.home .. "/private/a.png",
  }) do
    serve(self, policy):refuses("view_image", { path = path }, "sandbox.hide")
    serve(self, sandboxed()):refuses("view_image", { path = path }, "sandbox.home")
    serve(self, sandboxed('home = "all"')):uses("view_image", { path = path })
  end
end

local SYSTEM = '"/usr", "/lib", "/lib64", "/bin", "/etc"'

function suite:test_a_narrow_sandbox_need_not_show_luaexec_itself()
  local is_static = not self:read(scene.program):sub(1, 4096):find("/ld%-")
  local server = serve(self, sandboxed(("read = { %s }"):format(is_static and "" or SYSTEM)))
  self:write("a.png", PNG)
  local outside = self:write(self.outside .. "/a.png", PNG)
  server:uses("view_image", { path = "a.png" })
  server:uses("apply_patch", add("file"))
  lu.assertEquals(self:read("file"), "new\n")
  server:refuses("view_image", { path = outside }, "outside sandbox.read")
  serve(self, sandboxed()):uses("view_image", { path = outside })
end

function suite:test_the_program_may_be_hidden_or_deleted()
  local copy = self.outside .. "/luaexec"
  self:sh(("cp %s %s"):format(lx.quote(scene.program), copy))
  local policy = sandboxed(("hide = { %q }"):format(self.outside))
  local server = serve(self, policy, { program = { copy } })
  server:run("true")
  os.remove(copy)
  server:uses("apply_patch", add("file"))
  lu.assertEquals(self:read("file"), "new\n")
end

function suite:test_the_program_may_have_been_started_from_memory()
  self:needs("python3")
  local launcher = [[
import os, sys
image = os.memfd_create("image")
os.write(image, open(sys.argv[1], "rb").read())
os.execve(image, sys.argv[1:], os.environ)]]
  local program = { "python3", "-c", launcher, scene.program }
  serve(self, sandboxed(("read = { %s }"):format(SYSTEM)), { program = program }):uses(
    "apply_patch",
    add("file")
  )
  lu.assertEquals(self:read("file"), "new\n")
end

function suite:test_a_file_tool_shares_the_temporary_folder_and_cache_of_commands()
  local server = serve(self, "workspace")
  for _, folder in ipairs({ "${TMPDIR:-/tmp}", "$XDG_CACHE_HOME" }) do
    local made = server:run(([[cd %s; printf 'GIF89a' >shot; echo $PWD/shot]]):format(folder))
    local path = made.stdout:sub(1, -2)
    lu.assertEquals(
      server:uses("view_image", { path = path }).image_url,
      "data:image/gif;base64,R0lGODlh"
    )
    server:uses("apply_patch", add(path))
    lu.assertEquals(server:run("cat " .. path).stdout, "new\n")
  end
end

function suite:test_a_patch_that_would_vanish_with_the_sandbox_is_refused()
  self:needs_namespaces()
  serve(self, sandboxed()):refuses("apply_patch", add("/tmp/note"), "gone at once")
end

function suite:test_one_writable_file_is_patched_in_place()
  self:write("file", "old\n")
  self:write("other", "old\n")
  local server = serve(self, '{ sandbox = { write = { "file" } } }')
  server:refuses("apply_patch", update("other"), "outside sandbox.write")
  server:uses("apply_patch", update("file"))
  lu.assertEquals({ self:read("file"), self:read("other") }, { "new\n", "old\n" })
end

function suite:test_a_read_only_file_is_not_replaced()
  self:sh("echo old >file; chmod 444 file")
  local server = serve(self, sandboxed())
  server:refuses("apply_patch", update("file"), "cannot write file: Permission denied")
  self:sh("chmod 644 file")
  server:uses("apply_patch", update("file"))
end

function suite:test_a_write_that_fails_midway_is_undone()
  self:sh("echo old | tee kept doomed")
  local arguments = patch(
    "*** Delete File: doomed",
    "*** Update File: kept\n-old\n+new",
    "*** Add File: deep/er/large\n+" .. ("x"):rep(5000)
  )
  local limited = '{ sandbox = { write = { "." } }, limits = { file_size = 4096 } }'
  serve(self, limited):refuses("apply_patch", arguments, "File too large\nNo file was changed.")
  lu.assertEquals(self:sh("ls -A; cat kept doomed"), "doomed\nkept\nold\nold\n")
  serve(self, sandboxed()):uses("apply_patch", arguments)
end

function suite:test_the_policy_sees_real_paths_however_they_are_spelt()
  self:sh("mkdir docs; ln -s docs alias")
  self:write("docs/a.png", PNG)
  local server = serve(
    self,
    [[{ sandbox = { write = { "." } }, decide = function(request)
    if request.paths[#request.paths]:find("^docs/") then
      return "ask", request.kind .. " in docs"
    end
  end }]]
  )
  for _, path in ipairs({ "docs/a", "./x/../docs/a", "alias/a", self.workspace .. "/docs/a" }) do
    lu.assertEquals(server:refuses("apply_patch", add(path), "patch in docs").status, "ask")
    server:refuses("view_image", { path = path .. ".png" }, "image in docs")
  end
  server:uses("apply_patch", add("free"))
  server:refuses("apply_patch", move("free", "docs/a"), "patch in docs")
  lu.assertFalse(self:exists("docs/a"))
  server:uses("apply_patch", add("docs/a"), true)
  lu.assertEquals(self:read("docs/a"), "new\n")
end

function suite:test_an_image_is_known_by_its_contents()
  local server = serve(self, "{}")
  for type, bytes in pairs({
    png = PNG .. "\0\n\xff",
    jpeg = "\xff\xd8\xff\xe0",
    gif = "GIF87a\1\2\3",
    webp = "RIFF\n\0\0\0WEBPVP8 ",
  }) do
    self:write("pictüre.txt", bytes)
    local url = ("data:image/%s;base64,%s"):format(type, self:sh("base64 -w0 pictüre.txt"))
    lu.assertEquals(
      server:uses("view_image", { path = "pictüre.txt" }),
      { image_url = url, detail = "high" }
    )
  end
  lu.assertEquals(
    server:uses("view_image", { path = "pictüre.txt", detail = "original" }).detail,
    "original"
  )
end

function suite:test_what_is_no_image_is_a_clear_error()
  self:sh("mkdir folder; mkfifo pipe; echo '<svg/>' >a.png; : >empty; ln -s loop loop")
  local server = serve(self, "{}")
  for path, words in pairs({
    missing = "cannot read missing: No such file",
    folder = "folder is a folder",
    pipe = "pipe is a pipe",
    loop = "loop of links",
    empty = "not a PNG",
    ["a.png"] = "a.png is not a PNG, JPEG, GIF or WebP image",
    ["/dev/zero"] = "is a device",
    ["a\0b"] = "NUL",
    [""] = "empty",
  }) do
    server:refuses("view_image", { path = path }, words)
  end
  server:refuses("view_image", { path = "a.png", detail = "low" }, '"high" or "original"')
end

function suite:test_the_reply_is_held_to_the_image_limit()
  self:write("large.png", PNG)
  self:sh("head -c 14M /dev/urandom >>large.png; cp large.png huge.png; truncate -s 1T huge.png")
  local server = serve(self, "{}")
  server:refuses("view_image", { path = "huge.png" }, "tools.image_limit")
  local url = server:uses("view_image", { path = "large.png" }).image_url
  lu.assertTrue(url == "data:image/png;base64," .. self:sh("base64 -w0 large.png"))

  server = serve(self, "{ tools = { image_limit = 4096 } }")
  self:write("fits.png", PNG .. ("x"):rep(2680))
  self:write("over.png", PNG .. ("x"):rep(2681))
  local id = server:send("tool", { name = "view_image", arguments = { path = "fits.png" } })
  local reply = server:reply(id)
  lu.assertTrue(reply.result.ok and #lx.json.encode(reply) <= 4096)
  server:refuses("view_image", { path = "over.png" }, "too large")
end

function suite:test_a_real_path_that_is_not_utf8_is_refused()
  self:sh("mkdir 'caf\xe9'; ln -s 'caf\xe9' link; mkdir ~/private")
  local before = snapshot(self)
  serve(self, sandboxed()):refuses("apply_patch", add("link/new"), "not UTF-8")
  lu.assertEquals(snapshot(self), before)
end

function suite:test_a_worktree_inside_a_bare_clone_may_have_a_file_named_config()
  self:sh([[
    git init -q; git commit -qm first --allow-empty
    git clone -q --bare . ../bare; git -C ../bare worktree add -q tree
  ]])
  self.workspace = self.root .. "/bare/tree"
  local server, adding =
    serve(self, "workspace"), "*** Begin Patch\n*** Add File: %s\n+a\n*** End Patch"
  server:uses("apply_patch", { patch = adding:format("config") })
  server:uses("apply_patch", { patch = adding:format("src/hooks/use.js") })
  server:refuses("apply_patch", { patch = adding:format("../hooks/pre-commit") }, "protect")
end

return suite
