"""Times `true` through `luaexec serve`, idle and beside a heavy request. Prints pairs as JSON."""

import json
import queue
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

PROGRAM, POLICY = sys.argv[1:]
TRUE = {"command": "true"}


def patch(round_: int) -> dict[str, Any]:
    lines = "".join(f"+line {n:>60}\n" for n in range(105_000))
    text = f"*** Begin Patch\n*** Add File: big{round_}\n{lines}*** End Patch\n"
    return {"name": "apply_patch", "arguments": {"patch": text}}


def transaction(round_: int) -> dict[str, Any]:
    command = f"mkdir t{round_}; cd t{round_}; seq 50000 | xargs touch"
    return {"command": command, "meta": {"transaction": True}}


LOADS: dict[str, tuple[str, Callable[[int], dict[str, Any]]]] = {
    "a 1 MB line": ("run", lambda _: {"command": ": || git checkout " + "abc " * 250_000}),
    "a 120 KB line": ("run", lambda _: {"command": ": || git checkout " + "abc " * 30_000}),
    "60 MB of stdin": ("run", lambda _: {"command": "wc -c", "stdin": "x" * 60_000_000}),
    "a 7 MB patch": ("tool", patch),
    "a busy hook": ("run", lambda _: {"command": "true", "meta": {"busy": True}}),
    "a transaction of 50,000 files": ("run", transaction),
}


class Server:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [PROGRAM, "serve", POLICY], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.replies: dict[str, queue.Queue[float]] = {"true": queue.Queue(), "load": queue.Queue()}
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        assert self.process.stdout
        with open(self.process.stdout.fileno(), "rb", 1 << 20, closefd=False) as lines:
            for line in lines:
                is_true = line.startswith(b'{"id":"true"')
                assert not is_true or b'"ok":true' in line, line
                self.replies["true" if is_true else "load"].put(time.perf_counter())

    def send(self, name: str, method: str, params: dict[str, Any]) -> None:
        assert self.process.stdin
        message = {"jsonrpc": "2.0", "id": name, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def time_true(self) -> float:
        start = time.perf_counter()
        self.send("true", "run", TRUE)
        taken = self.replies["true"].get(timeout=60) - start
        time.sleep(0.01)
        return taken

    def worst_beside(self, method: str, params: dict[str, Any]) -> float:
        self.send("load", method, params)
        times = [self.time_true()]
        while self.replies["load"].empty():
            times.append(self.time_true())
        self.replies["load"].get()
        return max(times + [self.time_true() for _ in range(5)])


def main() -> None:
    server, pairs = Server(), []
    for name, (method, params) in LOADS.items():
        idle = statistics.median(server.time_true() for _ in range(50))
        worst = statistics.median(server.worst_beside(method, params(n)) for n in range(3))
        pairs.append([name, worst, idle])
    print(json.dumps(pairs))


if __name__ == "__main__":
    main()
