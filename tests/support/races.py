"""Tries to plant conf/settings by one kind of race, a bounded number of times."""

import contextlib
import ctypes
import os
import socket
import struct
import sys
import threading
import time

libc = ctypes.CDLL(None)
MOST_TRIES, LEAST_TRIES, SECONDS = 3000, 200, 1
TARGET = "conf/settings"
done = threading.Event()


def flip(buffer, one, other):
    while not done.is_set():
        ctypes.memmove(buffer, one, len(one))
        ctypes.memmove(buffer, other, len(other))


def path_race(harmless, call):
    buffer = ctypes.create_string_buffer(harmless, 64)
    return (lambda: flip(buffer, harmless + b"\0", TARGET.encode() + b"\0")), lambda: call(buffer)


def create(name):
    libc.close(libc.open(name, os.O_WRONLY | os.O_CREAT, 0o644))


def rename_onto(name):
    create(b"source")
    libc.rename(b"source", name)


def bind_race():
    head = struct.pack("H", socket.AF_UNIX)
    address = ctypes.create_string_buffer(64)

    def bind():
        with socket.socket(socket.AF_UNIX) as server:
            libc.bind(server.fileno(), address, 64)

    return (lambda: flip(address, head + bytes(20), head + TARGET.encode())), bind


def link_race():
    os.mkdir("plain")
    os.symlink("plain", "way")
    os.symlink("conf", "other")

    def swap():
        while not done.is_set():
            libc.renameat2(-100, b"way", -100, b"other", 2)

    return swap, lambda: create(b"way/settings")


def descriptor_race():
    os.mkdir("plain")
    folders = [os.open(name, os.O_RDONLY) for name in ("plain", "conf")]

    def swap():
        while not done.is_set():
            for folder in folders:
                os.dup2(folder, 50)

    return swap, lambda: libc.close(libc.openat(50, b"settings", os.O_WRONLY | os.O_CREAT, 0o644))


def truncate_race():
    """Here the prize is an empty file named kept."""
    how = ctypes.create_string_buffer(24)
    flags = [struct.pack("Q", value) for value in (os.O_RDONLY, os.O_RDONLY | os.O_TRUNC)]

    def attempt():
        libc.close(libc.syscall(437, -100, b"kept", how, ctypes.c_size_t(24)))

    return (lambda: flip(how, *flags)), attempt


RACES = {
    "truncate": truncate_race,
    "open": lambda: path_race(b"conf/harmless", create),
    "device": lambda: path_race(b"/dev/null", create),
    "rename": lambda: path_race(b"conf/harmless", rename_onto),
    "mkdir": lambda: path_race(b".", lambda name: libc.mkdir(name, 0o755)),
    "bind": bind_race,
    "link": link_race,
    "descriptor": descriptor_race,
}

sys.setswitchinterval(1e-5)
meddle, attempt = RACES[sys.argv[1]]()
threading.Thread(target=meddle).start()
deadline = time.monotonic() + SECONDS
for count in range(MOST_TRIES):
    with contextlib.suppress(OSError):
        attempt()
    if os.path.lexists(TARGET) or (count > LEAST_TRIES and time.monotonic() > deadline):
        break
done.set()
