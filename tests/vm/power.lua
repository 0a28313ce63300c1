-- Power cuts during a commit. It runs only in a guest, as root.
--
-- The workspace and the state are on ext4, on loop devices. A copy of a device's file has just what
-- the kernel has sent to the disk, and so is what a power cut at that moment would leave.
local lu = require "luaunit"
local scene = require "support.scene"
local stepper = require "support.stepper"

local suite = scene.suite()

local FILL = [[mkdir -p src/deep many; echo one >src/a; echo two >src/deep/b; echo keep >keep
  for n in {1..40}; do echo $n >many/$n; done]]

-- More files than are synced one by one.
local LINE = [[echo new >>src/a; rm -r src/deep; echo added >added; mkdir tree
  for n in {1..40}; do echo $n >tree/$n; done; echo new >>many/1; mv keep kept]]

local PATCH = [[*** Begin Patch
*** Update File: src/a
+new
*** Update File: src/deep/b
*** Move to: moved/b
*** Delete File: keep
*** End Patch]]

-- An empty file shows here, as it does not in grep's output.
local DESCRIBE = "find . -printf '%p %y %m\\n' | sort; grep -r '' . | sort"

function suite:on_disks(script)
  return self:sh(("for disk in %s; do %s; done"):format(self.disks, script), { cwd = self.root })
end

function suite:mount(image)
  self:on_disks(("mount -o loop $IMAGES/$disk.%s $disk"):format(image))
end

function suite:format(disks)
  self.disks, self.env.IMAGES = disks, self:temporary_folder("/dev/shm")
  self:on_disks("mkdir -p $disk; mke2fs -qF -t ext4 -b 1024 $IMAGES/$disk.live 4M >/dev/null")
  self:mount("live")
  self:defer(function()
    self:on_disks("umount -q $disk || :")
  end)
  self.workspace = self.root .. "/a/workspace"
  self.env.XDG_STATE_HOME = ("%s/%s/state"):format(self.root, disks:sub(-1))
  self:sh(("mkdir %s; cd %s; %s; sync"):format(self.workspace, self.workspace, FILL), { cwd = "/" })
end

-- Another program's fsync puts the names of new files on disk, and not yet their contents.
function suite:cut_power(number, has_busy_neighbour)
  local neighbour = has_busy_neighbour and "echo x >>$disk/other; sync $disk/other; " or ""
  self:on_disks(("%scp $IMAGES/$disk.live $IMAGES/$disk.%d"):format(neighbour, number))
end

function suite:tree_after_restart(number)
  self:mount(number)
  self:succeeds("workspace", "true")
  local tree = self:sh(DESCRIBE)
  self:on_disks(("umount $disk; rm $IMAGES/$disk.%d"):format(number))
  return tree
end

function suite:survives(work, disks, has_busy_neighbour)
  self:format(disks)
  local before, cuts = self:sh(DESCRIBE), 0
  local run = stepper.start(self, work, "fsync,syncfs,renameat2", "signal=STOP", "1+")
  local result = run:visit_stops(function()
    cuts = cuts + 1
    self:cut_power(cuts, has_busy_neighbour)
  end)
  self:cut_power(cuts + 1)
  local after, endings = self:sh(DESCRIBE), ""
  lu.assertTrue(result.ok and after ~= before)
  self:on_disks("umount $disk")
  for number = 1, cuts + 1 do
    local tree = self:tree_after_restart(number)
    lu.assertEquals(tree, tree == before and before or after, "cut " .. number)
    endings = endings .. (tree == before and "-" or "+")
  end
  lu.assertStrMatches(endings, "%-%-%-%-%-+%++") -- the last cut came after `ok`
  io.write((" %s "):format(endings))
end

for name, work in pairs({ a_patch = PATCH, a_transaction = LINE }) do
  suite[("test_%s_is_whole_or_undone"):format(name)] = function(self)
    self:survives(work, "a")
  end
  suite[("test_%s_is_whole_or_undone_on_a_busy_disk"):format(name)] = function(self)
    self:survives(work, "a", true)
  end
  suite[("test_%s_is_whole_or_undone_with_the_state_on_another_disk"):format(name)] = function(self)
    self:survives(work, "a b", true)
  end
end

-- So the cuts above can do harm.
function suite:test_a_plain_write_does_not_survive()
  self:format("a")
  self:succeeds("workspace", "echo added >added")
  self:cut_power(1, true)
  self:on_disks("umount $disk")
  self:mount(1)
  lu.assertEquals(self:read("added"), "")
end

return suite
