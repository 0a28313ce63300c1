-- For the suites of the history: a policy that asks nothing, undoing, and an exact view of a tree.
local lu = require "luaunit"
local lx = require "luaexec"

local history = {}

function history.policy(setting, sandbox)
  local form = '{ extends = "workspace", history = %s, sandbox = { %s } }'
  return form:format(setting or "true", sandbox or "")
end

-- Names, types, modes, targets, contents, and which names are one file.
local DESCRIBE = [[
import hashlib, os, stat
first = {}
def describe(path):
    s = os.lstat(path)
    more = ""
    if stat.S_ISLNK(s.st_mode):
        more = os.readlink(path)
    elif stat.S_ISREG(s.st_mode):
        digest = os.access(path, os.R_OK) and hashlib.md5(open(path, "rb").read()).hexdigest()
        more = (digest, s.st_size, s.st_nlink, first.setdefault(s.st_ino, path))
    print(path, oct(s.st_mode), more)
    if stat.S_ISDIR(s.st_mode) and os.access(path, os.R_OK | os.X_OK):
        for name in sorted(os.listdir(path)):
            describe(path + b"/" + name)
describe(b".")
]]

function history.extend(suite)
  function suite:tree()
    self:needs("/usr/bin/python3")
    return self:sh('/usr/bin/python3 -S -c "$DESCRIBE"', { env = { DESCRIBE = DESCRIBE } })
  end

  -- Returns whether it succeeded, and all that it printed.
  function suite:try_undo(...)
    local outcome = self:luaexec({ "undo", ... })
    return outcome.exit_code == 0, outcome.stdout .. outcome.stderr
  end

  function suite:undo(...)
    local is_done, said = self:try_undo(...)
    lu.assertTrue(is_done, said)
    return said
  end

  function suite:refuses_undo(words, ...)
    local before, is_done, said = self:tree(), self:try_undo(...)
    lu.assertFalse(is_done, said)
    lu.assertStrContains(said, words)
    lu.assertEquals(self:tree(), before)
  end

  -- Runs a command that has to change the tree, and takes it back.
  function suite:takes_back(command, policy)
    local before = self:tree()
    local result = self:run(policy or history.policy(), command)
    lu.assertNotEquals(self:tree(), before, lx.json.encode(result))
    lu.assertTrue(result.undoable, lx.json.encode(result))
    self:undo(result.id)
    lu.assertEquals(self:tree(), before, command)
    return result
  end

  -- What the history takes on the disk, in KiB.
  function suite:history_size()
    return tonumber(self:sh("du -sk ~/.local/state/luaexec/*/history | cut -f1"))
  end

  return suite
end

-- As "added a, deleted b/ (summed)".
function history.changes_of(result)
  local words = {}
  for index, change in ipairs(result.changes) do
    words[index] = ("%s %s%s%s"):format(
      change.change,
      change.path,
      change.type == "directory" and "/" or "",
      change.summed and " (summed)" or change.lost and " (lost)" or ""
    )
  end
  return table.concat(words, ", ")
end

return history
