"""Looks for a secret as a command could:  search.py REVERSED FOLDER...

It reads the folders, and the variables and memory of luaexec and all its processes, and prints
where it has found the secret, as it is or in base64. It exits with 1 if it has.
"""

import base64
import glob
import os
import sys

LARGEST = 256 << 20


def forms(secret):
    yield secret
    for skipped in range(3):
        yield base64.b64encode(bytes(skipped) + secret)[4:-4]


def read(path, start=0, size=LARGEST):
    try:
        with open(path, "rb", buffering=0) as file:
            file.seek(start)
            return file.read(min(size, LARGEST))
    except (OSError, ValueError, OverflowError):
        return b""


def memory(process):
    for line in read(process + "/maps").decode(errors="replace").splitlines():
        start, end = (int(number, 16) for number in line.split()[0].split("-"))
        if line.split()[1].startswith("rw"):
            yield read(process + "/mem", start, end - start)


def lineage(process):
    """The process and those above it, up to the one that the test has started."""
    name, _, rest = read(process + "/stat").decode(errors="replace").rpartition(")")
    if not name or name.endswith("(lua5.4"):
        return []
    return [process, *lineage("/proc/" + rest.split()[1])]


def own_processes():
    mine = set(lineage(f"/proc/{os.getpid()}"))
    return [each for each in glob.glob("/proc/[0-9]*") if mine & set(lineage(each))]


def places(folders):
    for process in own_processes():
        for name in ("environ", "cmdline"):
            yield f"{process}/{name}", read(f"{process}/{name}")
        if process != f"/proc/{os.getpid()}":
            yield from ((process + "/mem", region) for region in memory(process))
    for top in folders:
        for folder, _, names in os.walk(top):
            paths = (os.path.join(folder, name) for name in names)
            yield from ((path, read(path)) for path in paths if os.path.isfile(path))


wanted = list(forms(sys.argv[1][::-1].encode()))
found = {place for place, data in places(sys.argv[2:]) if any(form in data for form in wanted)}
print(*sorted(found), sep="\n", end="", file=sys.stderr)
sys.exit(bool(found))
