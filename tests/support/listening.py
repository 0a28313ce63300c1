"""Runs a program below a seccomp listener, as WSL2 does, where luaexec can have no supervisor."""

import ctypes
import os
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)
SECCOMP = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
NO_NEW_PRIVS, SET_FILTER, NEW_LISTENER = 38, 1, 8

allow_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
program = struct.pack("HP", 1, ctypes.addressof(allow_all))
os.set_inheritable(libc.syscall(SECCOMP, SET_FILTER, NEW_LISTENER, program), True)
os.execvp(sys.argv[1], sys.argv[1:])
