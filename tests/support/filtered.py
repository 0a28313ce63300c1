"""Runs a program below a seccomp filter like WSL2's, which has a listener, or like Docker's."""

import ctypes
import errno
import os
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)
SECCOMP = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
NO_NEW_PRIVS, SET_FILTER, NEW_LISTENER, PIDFD_GETFD = 38, 1, 8, 438

LOAD_NUMBER, ALLOW = (0x20, 0, 0, 0), (6, 0, 0, 0x7FFF0000)
REFUSE_GETFD = [LOAD_NUMBER, (0x15, 0, 1, PIDFD_GETFD), (6, 0, 0, 0x50000 | errno.EPERM)]
steps, flags = {"listener": ([ALLOW], NEW_LISTENER), "docker": ([*REFUSE_GETFD, ALLOW], 0)}[
    sys.argv[1]
]

code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
program = struct.pack("HP", len(steps), ctypes.addressof(code))
os.set_inheritable(libc.syscall(SECCOMP, SET_FILTER, flags, program), True)
os.execvp(sys.argv[2], sys.argv[2:])
