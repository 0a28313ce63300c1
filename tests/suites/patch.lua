-- apply_patch: the format, how chunks are found, and what stays as it was.
local lu = require "luaunit"
local scene = require "support.scene"
local serve = require "support.server"

local suite = scene.suite()

local function server(self)
  return serve(self, '{ sandbox = { write = { "." } } }', { prelude = "umask 027" })
end

local function wrapped(body)
  return { patch = "*** Begin Patch\n" .. body .. "\n*** End Patch\n" }
end

-- Each case is the file, the chunks, and the file afterwards.
local function assert_updates(self, cases)
  local host = server(self)
  for _, case in ipairs(cases) do
    self:write("file", case[1])
    host:uses("apply_patch", wrapped("*** Update File: file\n" .. case[2]))
    lu.assertEquals(self:read("file"), case[3], case[2])
  end
end

local function tree(self)
  return self:sh("find . -mindepth 1 -printf '%P %y %m\\n' | sort")
end

function suite:test_one_patch_adds_changes_moves_and_deletes()
  self:sh("echo 1 | tee gone changed moved; chmod 755 changed; chmod 600 moved")
  local data, text = server(self):uses(
    "apply_patch",
    wrapped([[
*** Delete File: gone
*** Update File: changed
-1
+2
*** Add File: a b/é/new
+one
+
+three
*** Update File: moved
*** Move to: far/away
@@
-1
+3]])
  )
  lu.assertEquals(
    text,
    "Success. Updated the following files:\nA a b/é/new\nM changed\nM far/away\nD gone\n"
  )
  lu.assertEquals(
    { data.added, data.modified, data.deleted },
    { { "a b/é/new" }, { "changed", "far/away" }, { "gone" } }
  )
  lu.assertEquals(self:sh("cat a*/*/new changed far/away"), "one\n\nthree\n2\n3\n")
  lu.assertEquals(
    tree(self),
    "a b d 750\na b/é d 750\na b/é/new f 640\nchanged f 755\nfar d 750\nfar/away f 600\n"
  )
end

function suite:test_add_and_move_overwrite_and_a_plain_move_changes_no_byte()
  self:sh("printf 'no newline' >from; echo old | tee to added; chmod 700 added")
  server(self):uses(
    "apply_patch",
    wrapped(
      "*** Update File: from\n*** Move to: to\n*** Add File: added\n+new\n*** Add File: empty"
    )
  )
  lu.assertEquals(
    { self:read("to"), self:read("added"), self:read("empty") },
    { "no newline", "new\n", "" }
  )
  lu.assertStrMatches(tree(self), "added f 700\nempty f 640\nto f %d+\n")
end

function suite:test_a_file_keeps_its_group()
  self:write("file", "1\n")
  lu.skipIf(self:spawn({ "chgrp", "1234", "file" }).wait().exit_code ~= 0, "no other group is ours")
  server(self):uses("apply_patch", wrapped("*** Update File: file\n-1\n+2"))
  lu.assertEquals(self:sh("stat -c %g file; cat file"), "1234\n2\n")
end

function suite:test_later_edits_see_earlier_ones()
  self:sh("echo 1 | tee name same")
  server(self):uses(
    "apply_patch",
    wrapped([[
*** Update File: name
*** Move to: name/inner
*** Update File: name/inner
-1
+2
*** Add File: brief
+x
*** Delete File: brief
*** Update File: same
*** Move to: ./same
-1
+3]])
  )
  lu.assertEquals(
    self:sh("ls -A . name; cat name/inner same"),
    ".:\nname\nsame\n\nname:\ninner\n2\n3\n"
  )
end

function suite:test_a_link_is_followed_by_an_update_and_removed_by_a_delete()
  self:sh("echo 1 >real; ln -s real kept; ln -s real gone; ln -s real replaced")
  server(self):uses("apply_patch", wrapped("*** Update File: kept\n-1\n+2\n*** Delete File: gone"))
  lu.assertEquals(self:sh("ls -A; readlink kept; cat real"), "kept\nreal\nreplaced\nreal\n2\n")
  server(self):uses("apply_patch", wrapped("*** Delete File: replaced\n*** Add File: replaced\n+3"))
  lu.assertEquals({ self:read("real"), self:read("replaced") }, { "2\n", "3\n" })
  server(self):uses("apply_patch", wrapped("*** Update File: kept\n*** Move to: moved\n-2\n+4"))
  lu.assertEquals(self:sh("ls -AF; cat real moved"), "moved\nreal\nreplaced\n2\n4\n")
end

function suite:test_a_patch_may_have_crlf_padding_and_a_here_document_around_it()
  local host, plain =
    server(self),
    wrapped("*** Update File: file\n@@\n a\n-b\n+c\n*** End of File\n*** Add File: new\n+n").patch
  for _, spelling in ipairs({
    (plain:gsub("\n", "\r\n")),
    (plain:gsub("%*%*%* [^\n]*", "  %0 \t")),
    "\n\n" .. plain:gsub("\n%*%*%*", "\n\n***"):gsub("\n\n(%S+ End of)", "\n%1") .. "\n \n",
    "\u{feff}" .. plain,
    (plain:gsub("@@", "@@ -1,2 +1,2 @@")),
    "<<'EOF'\n" .. plain .. "EOF\n",
    'apply_patch <<"END"\n' .. plain .. "END",
  }) do
    self:write("file", "a\nb\n")
    os.remove(self:path("new"))
    host:uses("apply_patch", { patch = spelling })
    lu.assertEquals({ self:read("file"), self:read("new") }, { "a\nc\n", "n\n" }, spelling)
  end
end

function suite:test_line_endings_and_a_byte_order_mark_are_kept()
  assert_updates(self, {
    { "a\r\nb\r\nc\r\n", " a\n-b\n+x\n+y\n c", "a\r\nx\r\ny\r\nc\r\n" },
    { "a\r\nb\r\n", " a\r\n-b\r\n+x\r", "a\r\nx\r\n" },
    { "a\nb\r\nc\nd\r\n", " a\n-b\n+x\n c\n d", "a\nx\r\nc\nd\r\n" },
    { "a\r\nb", "+first\n a", "first\r\na\r\nb\r\n" },
    { "a\nb", "-a\n+x", "x\nb\n" },
    { "\u{feff}a\r\nb\r\n", "-a\n+x", "\u{feff}x\r\nb\r\n" },
    { "\u{feff}a\n", "-\u{feff}a\n+\u{feff}x", "\u{feff}x\n" },
    { "caf\xe9\0\nb\n", "-b\n+x", "caf\xe9\0\nx\n" },
    { "a\n", "-a", "" },
  })
end

function suite:test_each_pass_forgives_more_and_context_stays_as_the_file_has_it()
  local typeset = "say \u{201c}it\u{2019}s\u{a0}\u{2014}\u{201d}"
  assert_updates(self, {
    { "  a\na \na\n", " a\n+x", "  a\na \na\nx\n" },
    { "  a\na \n", " a\n+x", "  a\na \nx\n" },
    { "\ta\n\tb\n", "     a\n-  b\n+\tx", "\ta\n\tx\n" },
    { typeset .. "\n", ' say "it\'s -"\n+x', typeset .. "\nx\n" },
    { "a - b\n", "-a \u{2013} b\n+x", "x\n" },
  })
end

function suite:test_chunks_and_anchors_choose_the_place()
  local twins = "class A\n def f\n  x\nclass B\n def g\n  x\n def f\n  x\n"
  assert_updates(self, {
    { "x\nx\nx\n", "-x\n+1\n@@\n-x\n+2", "1\n2\nx\n" },
    { "x\nx\nx\n", "-x\n+3\n*** End of File", "x\nx\n3\n" },
    { twins, "@@ class B\n@@ def f\n-  x\n+  y", twins:sub(1, -3) .. "y\n" },
    { "f\na\nb\nc\n", "@@ f\n-a\n+1\n@@ f\n-c\n+3", "f\n1\nb\n3\n" },
    { "f\na\nb\n", "-a\n+1\n@@ f\n-b\n+2", "f\n1\n2\n" },
    { "f\nx\nx\n", "@@ f\n-x\n+1\n@@ f\n-x\n+2", "f\n1\n2\n" },
    { "A\nf\np\nr\nB\nf\np\nr\n", "@@ A\n@@ f\n-p\n@@ A\n@@ f\n-r", "A\nf\nB\nf\np\nr\n" },
    { "f\na\n", "@@ f\n f\n-a\n+1", "f\n1\n" },
    { "a\nb\n", "@@ a\n+x", "a\nx\nb\n" },
    { "a\nb\n", "+x", "a\nb\nx\n" },
    { "a\nb\n", "@@\n+x\n@@\n-a\n+y", "y\nb\nx\n" },
    { "", "+x", "x\n" },
    { "a\n\nb\n", "+x\n", "a\n\nb\nx\n" },
    { "a\n\nb\n", "+x\n ", "a\nx\n\nb\n" },
    { "f\nx\ng\nx\n", "@@ -4 +4 @@ g\n-x\n+y", "f\nx\ng\ny\n" },
    { "long(a)\nx\n", "@@ -2 +2 @@ long(\n-x\n+y", "long(a)\ny\n" },
    { "a\n\nb\n", " a\n\n-b\n+x", "a\n\nx\n" },
    { "a\nb\n", "-b\n+x\n\n", "a\nx\n" },
    {
      "*** End Patch\n*** Add File: a\n@@\n",
      " *** End Patch\n *** Add File: a\n-@@",
      "*** End Patch\n*** Add File: a\n",
    },
  })
end

function suite:test_a_chunk_that_comes_too_late_changes_no_other_function()
  local host = server(self)
  self:write("file", "a\n0\nb\n1\nc\n0\n")
  for _, late in ipairs({ "-0\n+9", "+9" }) do
    local patch = wrapped("*** Update File: file\n@@ b\n-1\n+2\n@@ a\n" .. late)
    host:refuses("apply_patch", patch, "the one for line 1 comes too late:\na")
  end
end

function suite:test_a_patch_that_does_not_fit_changes_nothing_and_says_where()
  self:sh("echo 1 >first; printf 'a\\nb\\nc\\n' >second; mkdir folder; ln -s folder link")
  local host, before = server(self), tree(self)
  for rest, words in pairs({
    ["*** Update File: second\n-z"] = "second: these lines did not match:\nz\nThe first",
    ["*** Update File: second\n a\n-x"] = "The first 1 match at line 1, and then the file has:\nb",
    ["*** Update File: second\n-c\n@@\n-a"] = "They are at line 1",
    ["*** Update File: second\n-a\n*** End of File"] = "They are at line 1",
    ["*** Update File: second\n@@ nowhere\n-a"] = "second: this @@ line did not match:\nnowhere",
    ["*** Update File: missing\n-a"] = "cannot read missing",
    ["*** Delete File: missing"] = "missing: No such file",
    ["*** Delete File: folder"] = "folder is a folder",
    ["*** Add File: folder\n+x"] = "folder is a folder",
    ["*** Delete File: second\n*** Update File: second\n-a"] = "deleted or moved earlier",
    ["*** Add File: second/inner\n+x"] = "cannot write second/inner",
    ["*** Add File: clash\n+x\n*** Add File: clash/inner\n+x"] = "cannot write clash",
    ["*** Add File: clash/inner\n+x\n*** Add File: clash\n+x"] = "cannot write clash",
    ["*** Delete File: link\n*** Add File: link/x\n+x"] = "through the link link",
    ["*** Add File: absent/"] = "must name a file",
  }) do
    host:refuses(
      "apply_patch",
      wrapped("*** Update File: first\n-1\n+2\n*** Add File: new/file\n+x\n" .. rest),
      words
    )
    lu.assertEquals({ tree(self), self:read("first") }, { before, "1\n" }, rest)
  end
end

function suite:test_a_file_in_another_encoding_is_not_corrupted()
  local host, append = server(self), wrapped("*** Update File: file\n+café")
  for encoding, words in pairs({
    ["UTF-16"] = "UTF-16",
    ["UTF-16LE"] = "UTF-16",
    ["UTF-16BE"] = "UTF-16",
    ["UTF-32"] = "UTF-32",
    ["LATIN1"] = "Latin-1",
  }) do
    local before =
      self:sh(("printf 'naïve\\r\\n' | iconv -f UTF-8 -t %s | tee file"):format(encoding))
    host:refuses("apply_patch", append, words)
    lu.assertEquals(self:read("file"), before)
  end
  self:write("file", "na\xefve\n")
  host:uses("apply_patch", wrapped("*** Update File: file\n+plain"))
  lu.assertEquals(self:read("file"), "na\xefve\nplain\n")
end

function suite:test_new_files_take_their_folders_group()
  self:sh("mkdir team")
  lu.skipIf(self:spawn({ "chgrp", "1234", "team" }).wait().exit_code ~= 0, "no other group is ours")
  self:sh("chmod g+s team")
  server(self):uses("apply_patch", wrapped("*** Add File: team/a\n*** Add File: team/sub/b"))
  lu.assertEquals(
    self:sh("find team -printf '%p %G\\n' | sort | xargs"),
    "team 1234 team/a 1234 team/sub 1234 team/sub/b 1234\n"
  )
end

function suite:test_a_malformed_patch_is_refused_with_its_line()
  local host = server(self)
  for arguments, words in pairs({
    [{ patch = "" }] = "the first line must be *** Begin Patch",
    [{ patch = "--- a/file\n+++ b/file" }] = "line 1, `--- a/file`",
    [{ patch = "*** Begin Patch" }] = "the last line must be *** End Patch",
    [{ patch = "*** Begin Patch\n*** Add File: a\n+cut" }] = "line 3, `+cut`: the last line",
    [wrapped("")] = "names no file",
    [wrapped("*** Add File: a\n+" .. ("x"):rep(8 << 20))] = "8 MiB at most",
    [wrapped("*** Rename File: a")] = "line 2, `*** Rename File: a`: expected",
    [wrapped("*** Add File: ")] = "the path is missing",
    [wrapped("*** Add File: a\nplain")] = "line 3, `plain`: every line of an added file",
    [wrapped("*** Add File: a\0b")] = "NUL",
    [wrapped("*** Delete File: a\n-x")] = "line 3",
    [wrapped("*** Update File: a")] = "line 2, `*** Update File: a`: a chunk",
    [wrapped("*** Update File: a\n@@ only")] = "a chunk with at least one line",
    [wrapped("*** Update File: a\n-x\nbare")] = "line 4, `bare`: a line of a chunk starts with",
    [wrapped("*** Update File: a\n-x\n*** End of File\n+y")] = "starts with @@",
  }) do
    host:refuses("apply_patch", arguments, words)
  end
  lu.assertEquals(tree(self), "")
end

function suite:test_patches_to_one_file_at_once_all_land()
  local host, ids = server(self), {}
  self:write("file", "")
  for index = 1, 20 do
    local arguments = wrapped("*** Update File: file\n+" .. index)
    ids[index] = host:send("tool", { name = "apply_patch", arguments = arguments })
  end
  for _, id in ipairs(ids) do
    lu.assertTrue(host:result(id).ok)
  end
  lu.assertEquals(self:read("file"), self:sh("seq 20"))
end

function suite:test_a_patch_that_is_cancelled_midway_is_finished_and_says_so()
  local host, sections = server(self), {}
  for index = 1, 2000 do
    sections[index] = ("*** Add File: many/%d\n+x"):format(index)
  end
  local arguments = wrapped(table.concat(sections, "\n"))
  local id = host:send("tool", { name = "apply_patch", arguments = arguments })
  self:await("many")
  host:call("cancel", { id = id })
  lu.assertTrue(host:result(id).ok)
  lu.assertEquals(self:sh("ls -A many | sort -n"), self:sh("seq 2000"))
end

-- Few different lines, so that most chunks could match in several places.
local LINES =
  { "", " ", "x", "x ", "  x", "\tx", "}", "é — €", "é - €", "+x", "-x", "@@", "@@ x" }
table.move(
  { "*** End Patch", "*** End of File", "*** Delete File: x", "EOF" },
  1,
  4,
  #LINES + 1,
  LINES
)

-- A random script of marked lines, which turns its old lines into its new ones.
local function random_script()
  local script = {}
  for index = 1, math.random(1, 60) do
    local mark = math.random(4) > 1 and " " or math.random(2) == 1 and "-" or "+"
    script[index] = mark .. LINES[math.random(#LINES)]
  end
  return script
end

local function side(script, without, from, to)
  local lines = {}
  for index = from or 1, to or #script do
    lines[#lines + 1] = script[index]:sub(1, 1) ~= without and script[index]:sub(2) .. "\n" or nil
  end
  return table.concat(lines)
end

-- Whether script[from..to], searched for from script[cursor] on, is first found in its own place.
local function is_first_match(script, cursor, from, to)
  local wanted = side(script, "+", from, to)
  local found = ("\n" .. side(script, "+", cursor)):find("\n" .. wanted, 1, true)
  return wanted ~= "" and found == #side(script, "+", cursor, from - 1) + 1
end

-- Chunks with as little context as finds the right place, or a little more.
local function chunks_of(script)
  local chunks, cursor, from = {}, 1, 1
  while from <= #script do
    if script[from]:sub(1, 1) ~= " " then
      local to = math.min(from + math.random(0, 4), #script)
      while
        to < #script and (script[to + 1]:sub(1, 1) ~= " " or side(script, "+", cursor, to) == "")
      do
        to = to + 1
      end
      while from > cursor and not is_first_match(script, cursor, from, to) do
        from = from - 1
      end
      chunks[#chunks + 1] = "@@\n" .. table.concat(script, "\n", from, to)
      cursor, from = to + 1, to
    end
    from = from + 1
  end
  return chunks
end

function suite:test_a_generated_patch_turns_file_a_into_file_b()
  local host, seed, tried = server(self), tonumber(os.getenv("LUAEXEC_SEED")) or 1, 0
  math.randomseed(seed)
  self:defer(math.randomseed)
  for _ = 1, scene.scale(8, 40) do
    local sections, expected = {}, {}
    for index = 1, 50 do
      local script, name = random_script(), "file" .. index
      local chunks, before = chunks_of(script), side(script, "+")
      local ending, mark =
        before ~= "" and math.random(3) == 1 and "\r\n" or "\n",
        math.random(5) == 1 and "\u{feff}" or ""
      if chunks[1] then
        self:write(name, mark .. before:gsub("\n", ending))
        sections[#sections + 1] = "*** Update File: " .. name .. "\n" .. table.concat(chunks, "\n")
        expected[name] = { mark .. side(script, "-"):gsub("\n", ending), sections[#sections] }
      end
    end
    host:uses("apply_patch", wrapped(table.concat(sections, "\n")))
    for name, wanted in pairs(expected) do
      lu.assertEquals(self:read(name), wanted[1], ("seed %d:\n%s"):format(seed, wanted[2]))
      tried = tried + 1
    end
  end
  lu.assertTrue(tried > scene.scale(300, 1500))
end

return suite
