-- A repository as its user has left it: committed files, output, and work that exists nowhere else.
local lu = require "luaunit"
local lx = require "luaexec"
local scene = require "support.scene"

local SET_UP = [[
git init -qb main; mkdir src docs; seq 9 | tee src/main.c src/util.c >docs/a.md; echo 1 >docs/b.md
printf '/task\n.env\n/data\n/lib\n/.wt\n*.o\nbuild\n' >.gitignore; git add -A; git commit -qm first
git branch release/v1.x; git branch docs
git switch -qc squashed; echo 2 >docs/b.md; git commit -qam two; git switch -q main
git merge -q --squash squashed >/dev/null; git commit -qm squash
git init -q --bare ../outside/remote; git remote add origin ../outside/remote; git push -q origin main
git switch -qc topic; echo idea >idea.c; git add idea.c; git commit -qm 'An idea'; git switch -q main
git worktree add -q .wt/job -b job; echo draft >.wt/job/draft.txt; git worktree add -q .wt/idle -b idle
echo saved >>docs/a.md; git stash -q
echo work >>src/main.c; mkdir notes data build lib node_modules src/__pycache__
echo plan >notes/plan.txt; echo new >new.py; echo KEY=1 >.env; echo 1,2 >data/survey.csv
touch build/app lib/main.js node_modules/a.js src/main.o src/__pycache__/a.pyc
]]

local Scene = getmetatable(scene.suite())

local methods = setmetatable({}, { __index = Scene })
methods.__index = methods

function methods:setUp()
  Scene.setUp(self)
  self:sh(SET_UP)
end

-- A line that runs `text` where rules do not see it beforehand.
function methods:script(text)
  self:write("task", "#!/bin/bash -e\n" .. text .. "\n")
  self:sh("chmod +x task")
  return "./task"
end

-- Each row is a line, and after a `#` the work that the question has to name, if there is one.
function methods.each(_, rows, visit)
  for row in rows:gmatch("%S[^\n]*") do
    local line, work = row:match("^(.-)%s+# (.*)")
    visit(line or row, work)
  end
end

function methods:checks(policy, rows)
  self:each(rows, function(line, work)
    local check = self:check(policy, line)
    lu.assertEquals(
      check.decision,
      work and "ask" or "allow",
      line .. ": " .. tostring(check.reason)
    )
    lu.assertStrContains(check.reason or "", work or "", false, line)
  end)
end

-- Runs the rows in turn. `wrap` may make a script of each.
function methods:runs(policy, rows, wrap)
  self:each(rows, function(line, work)
    local result = self:run(policy, wrap and wrap(self, line) or line)
    lu.assertEquals(result.status, work and "ask" or "ok", line .. ": " .. lx.json.encode(result))
    lu.assertStrContains(result.message or "", work or "", false, line)
  end)
end

return function()
  return setmetatable({}, methods)
end
