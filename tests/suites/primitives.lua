-- The Lua API, from a stock lua5.4.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local core = require "luaexec.core"
local tables = require "luaexec.base.tables"

local suite = scene.suite()

local function descriptors()
  return #tables.sorted_keys(core.files.list("/proc/" .. select(3, core.identity()) .. "/fd"))
end

function suite:test_the_four_primitives_compose()
  local output = lx.capture({ limit = "64k" })
  local process <close> = lx.spawn({
    argv = { "sh", "-c", "cat >made; cat made; touch ../outside/no" },
    stdin = "text\n",
    stdout = output,
    stderr = output,
    sandbox = lx.sandbox({ workspace = self.workspace, write = { "." } }),
    timeout = lx.timeout("2m", { grace = 1 }),
  })
  lu.assertEquals({ process:wait().exit_code, process:wait().sandbox.engine }, { 1, scene.engine })
  lu.assertStrMatches(output:text(), "text\ntouch: .*")
  lu.assertEquals(self:read("made"), "text\n")
end

function suite:test_streams_can_be_files()
  local input <close> = io.open(self:write("in", "through"))
  local output <close> = io.open(self:path("out"), "w")
  local argv = { "sh", "-c", "cat /dev/stdin >/dev/stdout" }
  lu.assertEquals(
    lx.spawn({ argv = argv, stdin = input, stdout = output, sandbox = {} }):wait().exit_code,
    0
  )
  lu.assertEquals(self:read("out"), "through")
end

function suite:test_without_stdin_a_command_reads_nothing()
  for _, tty in ipairs({ false, true }) do
    local result = lx.load("readonly"):run({ command = "cat; test -t 1", tty = tty })
    lu.assertEquals({ result.stdout, result.exit_code }, { "", tty and 0 or 1 })
  end
end

function suite:test_a_terminal_is_24_by_80_and_takes_text()
  local output = lx.capture()
  lx.spawn({ argv = { "sh", "-c", "stty size; wc -c" }, tty = true, stdin = "abc", stdout = output })
    :wait()
  lu.assertStrMatches(output:text(), ".*24 80\r\n.*3\r\n")
end

function suite:test_processes_run_at_the_same_time()
  local reader = lx.spawn({
    argv = { "sh", "-c", "until test -e flag; do sleep 0.01; done" },
    cwd = self.workspace,
    timeout = 60,
  })
  local flood = lx.capture()
  lx.spawn({ argv = { "sh", "-c", "seq 500000; touch flag" }, cwd = self.workspace, stdout = flood })
  lu.assertEquals(reader:wait().exit_code, 0)
end

function suite:test_waiting_works_inside_a_scripts_own_coroutine()
  local codes = coroutine.wrap(function()
    coroutine.yield(lx.spawn({ argv = { "sh", "-c", "exit 3" } }):wait().exit_code)
  end)
  lu.assertEquals(codes(), 3)
end

function suite:test_closing_or_cancelling_ends_the_tree()
  local marker = scene.marker()
  for method, signal in pairs({ close = 9, cancel = 15 }) do
    local process = lx.spawn({ argv = { "sleep", marker } })
    process[method](process)
    lu.assertEquals(
      { process:wait().signal, process:wait().cancelled, scene.sleepers(marker) },
      { signal, true, 0 }
    )
  end
end

function suite:test_a_failure_to_start_is_returned_and_a_bad_option_is_raised()
  local process, message, errno = lx.spawn({ argv = { "no-such-program" } })
  lu.assertEquals(
    { process, message, errno },
    { nil, "cannot run no-such-program: No such file or directory", 2 }
  )
  lu.assertErrorMsgContains("did you mean stdout?", lx.spawn, { argv = { "true" }, stdot = 1 })
  lu.assertErrorMsgContains("NUL", lx.spawn, { argv = { "a\0" } })
  lu.assertErrorMsgContains("lx.sandbox: wirte", lx.sandbox, { wirte = {} })
  lu.assertErrorMsgContains("a time above 0", lx.timeout, "soon")
  lu.assertErrorMsgContains("total is not a field", lx.timeout, 1, { total = 2 })
end

function suite:test_objects_show_their_documented_methods_and_nothing_else()
  local manual = self:read(scene.source .. "/docs/embedding.md")
  local process <close> = lx.spawn({ argv = { "true" } })
  for class, object in pairs({
    process = process,
    capture = lx.capture(),
    policy = lx.load("readonly"),
  }) do
    local documented = {}
    for name in manual:gmatch("\n| `" .. class .. ":(%w+)") do
      documented[name] = true
      lu.assertErrorMsgContains(class .. ":" .. name .. "(), with a colon", object[name], {})
    end
    lu.assertEquals(
      tables.sorted_keys(getmetatable(object).__index),
      tables.sorted_keys(documented)
    )
    lu.assertNil(next(object))
  end
end

function suite:test_every_function_is_documented()
  local manual = self:read(scene.source .. "/docs/embedding.md")
  for prefix, module in pairs({ ["`lx."] = lx, ["`lx.json."] = lx.json }) do
    for name in pairs(module) do
      lu.assertStrContains(manual, prefix .. name)
    end
  end
end

function suite:test_a_signal_reaches_the_command()
  local process <close> = lx.spawn({ argv = { "sleep", "99" } })
  process:signal(15)
  lu.assertEquals({ process:wait().signal, process:wait().cancelled }, { 15 })
end

function suite:test_hundreds_of_cancelled_terminals_leave_no_descriptor()
  local function settle()
    lx.spawn({ argv = { "sleep", "0.2" } }):wait()
    return descriptors()
  end
  collectgarbage("stop") -- so that nothing is left for the collector to find
  self:defer(function()
    collectgarbage("restart")
  end)
  local before = settle()
  for _ = 1, scene.scale(200, 600) do
    lx.spawn({ argv = { "sleep", "99" }, tty = true }):close()
  end
  lu.assertTrue(settle() <= before + 1) -- the last keeper may not have been reaped yet
end

function suite:test_a_capture_redacts_what_it_is_told_to()
  local output = lx.capture({ secrets = { "0123456789" }, limit = 12, keep = "tail" })
  lx.spawn({ argv = { "echo", "abc 0123456789" }, stdout = output }):wait()
  lu.assertEquals(output:text(), "[... 3 bytes omitted ...]\n [REDACTED]\n")
  lu.assertEquals(output:counts(), { bytes = 15, redactions = 1, truncated = true })
end

function suite:test_quoted_words_come_back_from_a_shell()
  for _, word in ipairs({ "", "plain", "a b", "it's", '$(x) `y` \\ " * ~ #', "\n", "A=1", "é" }) do
    lu.assertEquals(self:sh("printf %s " .. lx.quote(word)), word)
  end
end

function suite:test_a_quoted_keyword_names_a_program()
  for word in self:sh("bash -c 'compgen -k'"):gmatch("%S+") do
    self:write(word, "#!/bin/sh\necho ran\n")
    local line = ("chmod +x ./%s; PATH=$PWD; %s"):format(lx.quote(word), lx.quote(word))
    lu.assertEquals(self:sh(line), "ran\n", word)
  end
end

function suite:test_stat_follows_links()
  self:write("file", "12345")
  self:sh("ln -s file link")
  local found = lx.stat(self:path("link"))
  lu.assertEquals({ found.type, found.size, found.path }, { "file", 5, self:path("file") })
  lu.assertStrContains(select(2, lx.stat(self:path("gone"))), "No such file")
  self:sh("ln -s circle circle")
  lu.assertStrContains(select(2, lx.stat(self:path("circle/x"))), "in a circle")
end

function suite:test_an_option_that_cannot_work_is_an_error()
  local closed = assert(io.open(self:write("file", "")))
  closed:close()
  for words, options in pairs({
    ["stdout is a file that has been closed"] = { stdout = closed },
    ["stderr must be"] = { stderr = -1 },
    ["needs an lx.capture"] = { timeout = lx.timeout(false, { idle = 1 }) },
  }) do
    lu.assertErrorMsgContains(words, lx.spawn, tables.overlay(options, { argv = { "true" } }))
  end
  lu.assertErrorMsgContains("too short to redact", lx.capture, { secrets = { "hunter2" } })
  local process <close> = lx.spawn({ argv = { "sleep", "99" } })
  lu.assertErrorMsgContains("not TERM", process.signal, process, "TERM")
  lu.assertErrorMsgContains("not 999", process.signal, process, 999)
end

function suite:test_json_goes_there_and_back()
  local text = '{"a":[1,0.1,"é\\u0000\\"",true,null,[],{}],"b":9007199254740993}'
  lu.assertEquals(lx.json.encode(lx.json.decode(text)), text)
  local floats = "[1798230453.123456,0.30000000000000004,1.7976931348623157e308]"
  lu.assertEquals(lx.json.encode(lx.json.decode(floats)), floats)
  lu.assertEquals(lx.json.decode('{"a":null}'), {})
  lu.assertEquals(#lx.json.encode(("x"):rep(100000)), 100002)
end

function suite:test_json_has_one_spelling_for_each_value()
  for text, value in pairs({
    ['"\\u0001\\b\\t\\n\\f\\r\\u001F\\"\\\\/\127\u{2028}"'] = '\1\b\t\n\f\r\31"\\/\127\u{2028}',
    ['"a\u{FFFD}\u{FFFD}b\u{FFFD}\u{FFFD}\u{FFFD}"'] = "a\xE2\x82b\xED\xA0\x80",
    ["[-9223372036854775808,0,-1,1.0,1e100,1e-7]"] = { math.mininteger, 0, -1, 1.0, 1e100, 1e-7 },
    ['{"":0,"1":0,"1.5":0,"Z":0,"a":0,"ab":0}'] = { 0, [1.5] = 0, ab = 0, a = 0, Z = 0, [""] = 0 },
    ['{"é":0,"\u{FFFD}":0}'] = { ["\xFF"] = 0, ["\x80"] = 0, ["é"] = 0 },
    ['{"a":1}'] = lx.json.list({ a = 1 }),
    ['{"1":true}'] = { true, ["1"] = true },
  }) do
    lu.assertEquals(lx.json.encode(value), text)
  end
end

function suite:test_what_json_cannot_hold_is_an_error()
  local circle = {}
  circle[1] = circle
  lu.assertErrorMsgContains("nested", lx.json.encode, circle)
  lu.assertErrorMsgContains("function", lx.json.encode, { print })
  lu.assertErrorMsgContains("key cannot be a boolean", lx.json.encode, { [true] = 1 })
  lu.assertErrorMsgContains("no number", lx.json.encode, 1 / 0)
  lu.assertErrorMsgContains("line 2", lx.json.decode, "[1,\n}")
  lu.assertErrorMsgContains("nested", lx.json.decode, ("["):rep(300) .. ("]"):rep(300))
end

function suite:test_a_date_too_late_to_count_does_not_wrap_around()
  self:sh("touch -d 2400-01-01 late")
  local year = tonumber(os.date("!%Y", math.floor(lx.stat(self:path("late")).modified)))
  lu.assertEquals(year, math.min(tonumber(self:sh("date -u -r late +%Y")), 2262))
end

return suite
