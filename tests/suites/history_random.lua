-- Random work by real programs, after which each undo gives back the exact tree. Runs in every test bed.
local history = require "support.history"
local lu = require "luaunit"
local lx = require "luaexec"
local new_random = require "fuzz.random"
local scene = require "support.scene"

local suite = history.extend(scene.suite())

-- stylua: ignore
local NAMES = {
  "a", "b", "c", "d/a", "d/b", "d/e", "d/e/f", "d/e/g", "'sp ace'", "$'odd\\n\\xff'", "ignored.log",
}
local FOLDERS = { "d", "d/e", "h", "h/i" }

local function python(code)
  return ([[test -f @P && /usr/bin/python3 -S -c '%s' @P @Q]]):format(code)
end

local OPERATIONS = {
  "echo @N >@P",
  "echo @N >>@P",
  "touch @P",
  "touch -h -d @1000000@N @P",
  "rm -f @P",
  "rm -rf @D",
  "find @D -type f -delete",
  "find . -name .git -prune -o -type f -name a -print0 | xargs -0 truncate -s 1",
  "truncate -s 3@N @P",
  "mkdir -p @D; echo @N >@D/a",
  "rm -rf @P; mkdir @P; echo @N >@P/a",
  "mv -T @P @Q",
  "mv -T @D @E",
  "cp -pT @P @Q",
  "! find @D ! -type d ! -type f | grep -q . && cp -alT @D @E",
  "sed -i s/[0-9]/@N/ @P",
  "sed -i s/nothing/@N/ @P",
  "test -f @P && ! test -L @P && ln -fT @P @Q",
  "ln -sfT @Q @P",
  "chmod 7@M @P",
  "chmod -R go= @D",
  "rm -rf @P; mkfifo @P.pipe",
  -- As vim saves, and as most other editors do.
  "test -f @P && mv @P @P~ && echo @N >@P && rm @P~",
  "echo @N >@P.tmp && mv -T @P.tmp @P",
  python 'import mmap, sys; f = open(sys.argv[1], "r+b"); mmap.mmap(f.fileno(), 0)[0] ^= 1',
  python 'import sys; f = open(sys.argv[1], "a"); f.truncate(1); f.write("@N")',
  python "import ctypes, os, sys; a, b = map(os.fsencode, sys.argv[1:]); ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)",
  'mv @D "$TMPDIR/away@N" && mv "$TMPDIR/away@N" @E',
  "git add -A && git commit -qm @N",
  "git add -A",
  "git reset -q --hard",
  "git reset -q --hard HEAD~",
  "git clean -qfdx",
  "git stash -qu",
  "git checkout -qb topic@N",
  "git config user.name @N",
  "git gc -q --prune=now",
  "rm -rf .git",
  "git init -q",
}

local function command_from(random, number)
  local lines = { "exec 2>/dev/null; TMPDIR=${TMPDIR:-/tmp}" }
  for index = 1, random:number(6) do
    local words = { ["@P"] = random:pick(NAMES), ["@Q"] = random:pick(NAMES) }
    words["@D"], words["@E"] = random:pick(FOLDERS), random:pick(FOLDERS)
    words["@N"], words["@M"] = ("%02d%d"):format(number, index), random:pick({ "00", "44", "55" })
    lines[#lines + 1] = random:pick(OPERATIONS):gsub("@[PQDENM]", words)
  end
  return table.concat(lines, "\n")
end

function suite:lay_out()
  self:sh([[
    chmod -R u+rwX .; find . -mindepth 1 -delete; git init -q --template=; mkdir -p d/e
    for f in a b d/a d/e/f 'sp ace'; do echo "1 $f" >"$f"; done
    echo '*.log' >.gitignore; git add -A; git commit -qm first
    echo 2 >>a; echo 3 >c; echo 4 >ignored.log; ln c d/b; ln -s ../../a d/e/g
  ]])
end

-- Returns the trees before each request and after the last, their ids, and their text.
function suite:work(seed)
  local random, trees, ids, story = new_random(seed), { self:tree() }, {}, "seed " .. seed
  for number = 1, 4 do
    local command = command_from(random, number)
    local result = self:run(history.policy(), command)
    story = ("%s\n-- %s\n%s"):format(story, result.id, command)
    lu.assertTrue(result.undoable, story .. "\n" .. lx.json.encode(result))
    trees[number + 1], ids[number] = self:tree(), result.id
    lu.assertTrue(#result.changes > 0 or trees[number] == trees[number + 1], story)
  end
  return trees, ids, story
end

function suite:arrives_at(tree, story, ...)
  local _, said = self:try_undo(...)
  local wanted = self:write("../outside/wanted", tree)
  local found = self:write("../outside/found", self:tree())
  local difference = self:spawn({ "diff", "-a", wanted, found }).wait().stdout
  lu.assertEquals(
    difference,
    "",
    ("%s\nundo %s: %s"):format(story, table.concat({ ... }, " "), said)
  )
end

local function seeds(first)
  local count, seed = scene.scale(4, 150), first + scene.SEED * 1000
  return function()
    count, seed = count - 1, seed + 1
    return count >= 0 and seed or nil
  end
end

function suite:test_each_undo_gives_back_the_tree_before_its_request()
  for seed in seeds(0) do
    self:lay_out()
    local trees, ids, story = self:work(seed)
    for number = #ids, 1, -1 do
      self:arrives_at(trees[number], story, ids[number])
    end
  end
end

function suite:test_many_are_undone_at_once_and_that_is_undone_in_turn()
  for seed in seeds(500) do
    self:lay_out()
    local trees, ids, story = self:work(seed)
    self:arrives_at(trees[1], story, "--since", ids[1])
    if trees[1] ~= trees[#trees] then
      self:arrives_at(trees[#trees], story)
      self:arrives_at(trees[#trees - 1], story, ids[#ids])
    end
  end
end

return suite
