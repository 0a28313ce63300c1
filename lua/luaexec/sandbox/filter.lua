-- Which system calls a sandbox refuses.
local core = require "luaexec.core"
local tables = require "luaexec.base.tables"

---@class FilterNeeds
---@field no_network? boolean there is no network namespace to take the network away
---@field no_unix? boolean nothing else keeps the command from the host's Unix sockets
---@field no_truncate? boolean Landlock is too old to see truncation
---@field shared_pids? boolean the caller's other processes are in reach
---@field is_supervised? boolean
---@field no_landlock? boolean the supervisor could not take on a command's own rules
---@field lends_loopback? boolean the supervisor makes the TCP sockets, on the host's loopback

-- What widens the kernel's surface, or changes the machine.
local REFUSED = [[
  mount umount2 pivot_root open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick
  mount_setattr setns bpf keyctl add_key request_key perf_event_open userfaultfd
  open_by_handle_at init_module finit_module delete_module kexec_load kexec_file_load
  reboot swapon swapoff acct quotactl quotactl_fd syslog
]]

-- These look absent, so that programs fall back. A filter cannot read clone3's flags.
local ABSENT = "clone3 io_uring_setup io_uring_enter io_uring_register"

local AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16
local SOCK_DGRAM, SOCK_RAW, SOCK_TYPE = 2, 3, 0xf
local TIOCSTI, TIOCLINUX = 0x5412, 0x541c
local O_TRUNC, O_ACCMODE = 0x200, 3
local CLONE_NEWUSER = 0x10000000
local EAFNOSUPPORT, EOPNOTSUPP = 97, 95
local PR_SET_DUMPABLE, RLIMIT_LOCKS = 4, 10
local SOL_SOCKET, SO_REUSEPORT, MSG_FASTOPEN = 1, 15, 0x20000000

-- What changes files through a descriptor that is only open for reading, unseen by Landlock.
local CHANGING_IOCTLS = {
  0x40086602, -- FS_IOC_SETFLAGS
  0x401c5820, -- FS_IOC_FSSETXATTR
  0x40806685, -- FS_IOC_ENABLE_VERITY
  0x800c6613, -- FS_IOC_SET_ENCRYPTION_POLICY
  0x50009401, -- BTRFS_IOC_SNAP_CREATE
  0x5000940e, -- BTRFS_IOC_SUBVOL_CREATE
  0x5000940f, -- BTRFS_IOC_SNAP_DESTROY
  0x50009417, -- BTRFS_IOC_SNAP_CREATE_V2
  0x50009418, -- BTRFS_IOC_SUBVOL_CREATE_V2
  0x4008941a, -- BTRFS_IOC_SUBVOL_SETFLAGS
  0x5000943f, -- BTRFS_IOC_SNAP_DESTROY_V2
}

---@param call string
---@param ... core.FilterTest
---@return core.FilterRule
local function refuse(call, ...)
  return { call = call, error = core.EPERM, ... }
end

---Other families, vsock above all, pay no heed to a network namespace.
---@param needs FilterNeeds
---@return core.FilterRule[]
local function socket_rules(needs)
  local rules = { { call = "socket", error = EAFNOSUPPORT, { argument = 0, above = AF_NETLINK } } }
  local wanted = { [AF_UNIX] = not needs.no_unix, [AF_NETLINK] = true }
  wanted[AF_INET] = not needs.no_network or needs.lends_loopback == true
  wanted[AF_INET6] = wanted[AF_INET]
  for family = 0, AF_NETLINK do
    if not wanted[family] then
      local error = wanted[family] == false and core.EACCES or EAFNOSUPPORT
      rules[#rules + 1] = { call = "socket", error = error, { argument = 0, is = family } }
    end
  end
  rules[#rules + 1] = refuse("socketpair", { argument = 0, above = AF_UNIX })
  if needs.no_network then -- routing only, which is how programs list interfaces
    local is_netlink, beyond_routes = { argument = 0, is = AF_NETLINK }, { argument = 2, above = 0 }
    rules[#rules + 1] = refuse("socket", is_netlink, beyond_routes)
  end
  if needs.no_unix then -- one of a datagram pair can still send to any path
    rules[#rules + 1] = refuse("socketpair", { argument = 1, mask = SOCK_TYPE, is = SOCK_DGRAM })
    rules[#rules + 1] = refuse("socketpair", { argument = 1, mask = SOCK_TYPE, is = SOCK_RAW })
  end
  return rules
end

---@return core.FilterRule[]
local function truncation_rules()
  local rules = { refuse("truncate"), { call = "openat2", error = core.ENOSYS } }
  for call, flags in pairs({ open = 1, openat = 2 }) do
    for _, mode in ipairs({ 0, O_ACCMODE }) do -- the two that do not ask to write
      local test = { argument = flags, mask = O_TRUNC | O_ACCMODE, is = O_TRUNC | mode }
      rules[#rules + 1] = refuse(call, test)
    end
  end
  return rules
end

---@param call string
---@param ... core.FilterTest
---@return core.FilterRule
local function ignore(call, ...)
  return { call = call, error = 0, ... }
end

---Either would let a command reach a server of the host's: by connecting unseen, or by joining it.
---@return core.FilterRule[]
local function loopback_rules()
  local is_general, shares = { argument = 1, is = SOL_SOCKET }, { argument = 2, is = SO_REUSEPORT }
  local rules = { ignore("setsockopt", is_general, shares) }
  for call, flags in pairs({ sendto = 3, sendmsg = 2, sendmmsg = 3 }) do
    local connects = { argument = flags, mask = MSG_FASTOPEN, is = MSG_FASTOPEN }
    rules[#rules + 1] = { call = call, error = EOPNOTSUPP, connects }
  end
  return rules
end

---The supervisor has to read a caller's memory, and marks processes by their limit on locks.
---@param needs FilterNeeds
---@return core.FilterRule[]
local function supervisor_rules(needs)
  local rules = {
    ignore("prctl", { argument = 0, is = PR_SET_DUMPABLE }, { argument = 1, is = 0 }),
    ignore("setrlimit", { argument = 0, is = RLIMIT_LOCKS }),
    ignore("prlimit64", { argument = 1, is = RLIMIT_LOCKS }, { argument = 2, above = 0 }),
  }
  local absent = { "setxattrat", "removexattrat", "file_setattr" }
  absent[#absent + 1] = needs.no_landlock and "landlock_create_ruleset" or nil
  for _, call in ipairs(absent) do
    rules[#rules + 1] = { call = call, error = core.ENOSYS }
  end
  for _, request in ipairs(CHANGING_IOCTLS) do
    rules[#rules + 1] = { call = "ioctl", error = EOPNOTSUPP, { argument = 1, is = request } }
  end
  return tables.append(rules, needs.lends_loopback and loopback_rules() or nil)
end

---What stands in for confinement that is missing. `syscalls.allow` cannot lift it.
---@param needs FilterNeeds
---@return core.FilterRule[]
local function confining_rules(needs)
  local rules = (needs.no_network or needs.no_unix) and socket_rules(needs) or {}
  tables.append(rules, needs.no_truncate and truncation_rules() or nil)
  tables.append(rules, needs.is_supervised and supervisor_rules(needs) or nil)
  if needs.shared_pids then -- another process's limits are a way to kill it
    local of_another, sets = { argument = 0, above = 0 }, { argument = 2, above = 0 }
    rules[#rules + 1] = refuse("prlimit64", of_another, sets)
  end
  return rules
end

---@param needs FilterNeeds
---@return core.FilterRule[]
local function default_rules(needs)
  -- Without a user namespace there are no capabilities, and so no other namespace.
  local new_user = { argument = 0, mask = CLONE_NEWUSER, is = CLONE_NEWUSER }
  local rules = {
    refuse("clone", new_user),
    refuse("unshare", new_user),
    refuse("ioctl", { argument = 1, is = TIOCSTI }),
    refuse("ioctl", { argument = 1, is = TIOCLINUX }),
  }
  for call in REFUSED:gmatch("%S+") do
    rules[#rules + 1] = refuse(call)
  end
  for call in ABSENT:gmatch("%S+") do
    rules[#rules + 1] = { call = call, error = core.ENOSYS }
  end
  return tables.append(rules, not (needs.no_network or needs.no_unix) and socket_rules({}) or nil)
end

---@param needs FilterNeeds
---@param syscalls { allow: string[], deny: string[] }
---@return string program
return function(needs, syscalls)
  local denied, allowed = tables.set(table.concat(syscalls.deny, " ")), syscalls.allow
  local rules = {}
  for call in pairs(denied) do
    rules[#rules + 1] = refuse(call)
  end
  for _, rule in ipairs(default_rules(needs)) do
    rules[#rules + 1] = not denied[rule.call] and not tables.contains(allowed, rule.call) and rule
      or nil
  end
  for _, rule in ipairs(confining_rules(needs)) do
    rules[#rules + 1] = not denied[rule.call] and rule or nil
  end
  return (assert(core.compile_filter(rules)))
end
