"""Makes seeded random calls on the files in its folder, and prints all that comes of them."""

import ctypes
import errno
import os
import random
import socket
import stat
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)
pick = random.Random()
NAMES = ["a", "b", "c", "d", "e"]
OPEN_FLAGS = [os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW, os.O_CLOEXEC]
OPENAT2 = 437
held = []


def drop_capabilities():
    libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24))


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def relative():
    names = pick.choices([*NAMES, "."], k=pick.choice([1, 1, 1, 2, 2, 3]))
    detour = pick.choice([""] * 6 + ["home/../", "home//../"])
    return detour + "/".join(names) + pick.choice([""] * 8 + ["/", "/."])


def path():
    """No path leads out: only `home`, which stays a folder, is followed by `..`."""
    start = pick.choice([""] * 4 + [os.getcwd() + "/", "/proc/self/cwd/", f"/dev/fd/{top}/"])
    return start + relative()


def mode():
    return pick.choice([0o777, 0o755, 0o700, 0o666, 0o644, 0o600, 0o500, 0o444])


def open_flags():
    extras = sum(flag for flag in OPEN_FLAGS if pick.random() < 0.3)
    return pick.choice([os.O_WRONLY, os.O_RDWR, os.O_RDONLY]) | os.O_NONBLOCK | extras


def use(fd):
    held.append(fd)
    if len(held) > 4:
        os.close(held.pop(0))
    is_file = stat.S_ISREG(os.fstat(fd).st_mode)
    return os.get_inheritable(fd), is_file and os.write(fd, b"x")


def open_plain(name, flags, permissions):
    return use(checked(libc.openat(top, name.encode(), flags, permissions)))


def open_resolving(name, flags, resolve):
    how = struct.pack("QQQ", flags, 0o644 if flags & os.O_CREAT else 0, resolve)
    while True:
        fd = libc.syscall(OPENAT2, top, name.encode(), how, ctypes.c_size_t(24))
        if fd >= 0 or ctypes.get_errno() != errno.EAGAIN:  # after a rename anywhere on the machine
            return use(checked(fd))


def rename(old, new, flags):
    return checked(libc.renameat2(top, old.encode(), top, new.encode(), flags))


def link(old, new, flags):
    return checked(libc.linkat(top, old.encode(), top, new.encode(), flags))


def link_unnamed(new):
    fd = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o640)
    try:
        return link(f"/proc/self/fd/{fd}", new, 0x400)
    finally:
        os.close(fd)


def bind(name):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)
        return server.getsockname()


def set_times(name, seconds, follows):
    os.utime(name, (seconds, seconds), follow_symlinks=follows)
    return os.stat(name, follow_symlinks=follows).st_mtime


def set_attribute(name, value):
    os.setxattr(name, "user.x", value)
    return os.getxattr(name, "user.x")


def chmod_held(index, permissions):
    return held and os.fchmod(held[index % len(held)], permissions)


def reopen_held(index, flags):
    return held and open_plain(f"/proc/self/fd/{held[index % len(held)]}", flags, 0o600)


CALLS = [
    lambda: (open_plain, path(), open_flags(), mode()),
    lambda: (open_plain, path(), os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, mode()),
    lambda: (open_resolving, relative().rstrip("/"), open_flags(), pick.choice([0, 4, 8, 16])),
    lambda: (os.mkdir, path(), mode()),
    lambda: (os.mkfifo, path(), mode()),
    lambda: (os.symlink, relative().replace("home/../", "").replace("home//../", ""), path()),
    lambda: (os.unlink, path()),
    lambda: (os.unlink, path()),
    lambda: (os.rmdir, path()),
    lambda: (rename, path(), path(), pick.choice([0, 0, 1, 2])),
    lambda: (link, path(), path(), pick.choice([0, 0x400])),
    lambda: (link_unnamed, path()),
    lambda: (os.truncate, path(), pick.randrange(9)),
    lambda: (os.chmod, pick.choice(NAMES), mode()),
    lambda: (os.lchown, path(), -1, os.getgid()),
    lambda: (set_times, path(), pick.randrange(99), pick.random() < 0.5),
    lambda: (set_attribute, path(), pick.randbytes(3)),
    lambda: (os.removexattr, path(), "user.x"),
    lambda: (os.umask, pick.choice([0, 0o22, 0o77])),
    lambda: (chmod_held, pick.randrange(4), mode()),
    lambda: (reopen_held, pick.randrange(4), open_flags()),
]


def describe(folder):
    os.chmod(folder, 0o700)
    for name in sorted(os.listdir(folder)):
        entry = f"{folder}/{name}"
        status = os.lstat(entry)
        is_folder = stat.S_ISDIR(status.st_mode)
        print(entry, stat.filemode(status.st_mode), is_folder or (status.st_nlink, status.st_size))
        if is_folder:
            describe(entry)


def play(seed, count):
    place = os.getcwd()
    pick.seed(seed)
    for _ in range(count):
        call, *arguments = pick.choice(CALLS)()
        try:
            outcome = call(*arguments)
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        print(seed, call.__name__, arguments, outcome)
    describe(place)


drop_capabilities()
if "bind" in sys.argv:
    CALLS.append(lambda: (bind, relative()))
start = os.getcwd()
for seed in range(int(sys.argv[1]), int(sys.argv[2])):
    os.umask(0o22)
    os.makedirs(f"{start}/played/{seed}/home")
    os.chdir(f"{start}/played/{seed}")
    top = os.dup2(os.open(".", os.O_RDONLY), 99)
    play(seed, 300)
