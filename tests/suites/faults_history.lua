-- A history's files are cut short or damaged, as by a power cut. Reading it must still work, and an
-- undo has to give back what was there, or else leave a file alone and say that it has.
local history = require "support.history"
local lu = require "luaunit"
local new_random = require "fuzz.random"
local scene = require "support.scene"

local suite = history.extend(scene.suite())

local ROUNDS = scene.scale(3, 300)

local STORE = "~/.local/state/luaexec/*/history"

local BEFORE = [[
  mkdir -p d/e; ln -s a link
  for name in a b c d/f d/e/g; do seq 20 | sed "s,^,$name," >$name; done]]
local CHANGES = "echo more >>a; echo other >b; mv c moved; rm -r d; ln -sf b link; echo new >new"

local TOKENS = { "\0", "\255", "/", "../", "\n", '"', "0", "{}", "null", "-", "1e99" }

-- What a power cut does to a file that was not synced.
local function cut(random, text)
  local at = random:number(#text) - 1
  return text:sub(1, at) .. ("\0"):rep(random:pick({ 0, #text - at }))
end

local function damage(random, text)
  local at = random:number(#text + 1) - 1
  local flipped = string.char((text:byte(at + 1) or 0) ~ 1 << random:number(8) - 1)
  return random:pick({
    cut(random, text),
    text:sub(1, at) .. flipped .. text:sub(at + 2),
    random:mutate(text, TOKENS),
  })
end

local function lines_of(tree)
  local lines = {}
  for path, rest in tree:gmatch("(%S+) ([^\n]*)") do
    lines[path] = rest
  end
  return lines
end

function suite:answers(label, words)
  local outcome = self:luaexec(words)
  local said = ("%s, %s: %s"):format(label, words[1], outcome.stderr)
  lu.assertTrue(outcome.exit_code ~= nil and not said:find("%?:") and not said:find("assert"), said)
  return outcome
end

function suite:pick_file(random, pattern)
  local found = {}
  for path in self:sh(("find %s/%s -type f -size +0"):format(STORE, pattern)):gmatch("[^\n]+") do
    found[#found + 1] = path
  end
  return random:pick(found)
end

-- `change` makes the changes. Versions are kept by links, so each round needs a history of its own.
function suite:damage_each_round(file, spoil, change)
  for seed = scene.SEED, scene.SEED + ROUNDS - 1 do
    local random, label = new_random(seed), "LUAEXEC_SEED=" .. seed
    self:sh(("rm -rf ./* %s\n%s"):format(STORE, BEFORE))
    local before = self:tree()
    change(self)
    local after, path = self:tree(), self:pick_file(random, file)
    self:write(path, spoil(random, self:read(path)))
    self:sh(("touch -c -d @1 %s/open/*"):format(STORE)) -- the machine has started since
    self:answers(label, { "log" })
    self:answers(label, { "diff" })
    local undo, now = self:answers(label, { "undo" }), self:tree()
    local earlier, later = lines_of(before), lines_of(after)
    for name, line in pairs(lines_of(now)) do
      lu.assertTrue(line == earlier[name] or line == later[name], label .. ": it made up " .. name)
    end
    lu.assertTrue(undo.exit_code ~= 0 or now == before, label .. ": it is not all undone")
    lu.assertEquals(self:sh("ls ../outside; ls -A .. | grep -vc policy"), "3\n", label)
    self:takes_back("echo later >later")
  end
end

local function run_to_the_end(self)
  self:succeeds(history.policy(), CHANGES)
end

local function run_until_killed(self)
  local marker = scene.marker()
  local line = 'echo $$ >../pid; exec "$0" "$@"'
  local command = ("%s; exec sleep %s"):format(CHANGES, marker)
  local running =
    self:spawn({ "sh", "-c", line, scene.program, self:policy(history.policy()), command })
  scene.await_sleepers(marker, 1)
  self:sh("kill -9 $(cat ../pid); rm ../pid")
  running.wait()
  scene.await_sleepers(marker, 0)
end

function suite:test_a_damaged_log()
  self:damage_each_round("log", damage, run_to_the_end)
end

function suite:test_a_damaged_list_of_changes()
  self:damage_each_round("kept/*/changes", damage, run_to_the_end)
end

function suite:test_a_kept_version_that_is_cut_short()
  self:damage_each_round("kept/*/[0-9a-f][0-9a-f]*", function(random, text)
    return text:sub(1, random:number(#text) - 1)
  end, run_to_the_end)
end

function suite:test_a_journal_that_is_cut_short()
  self:damage_each_round("open", cut, run_until_killed)
end

return suite
