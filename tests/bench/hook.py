"""Times a hook's answer and its line against bubblewrap, and prints the pair as JSON."""

import json
import os
import statistics
import subprocess
import sys
import time

PROGRAM, BWRAP = sys.argv[1], sys.argv[2:]
COMMAND = "git status"
EVENT = {
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "cwd": os.getcwd(),
    "tool_input": {"command": COMMAND},
}


def run(argv, text=""):
    return subprocess.run(argv, input=text, capture_output=True, check=True, text=True).stdout


def hooked():
    answer = json.loads(run([PROGRAM, "hook", "claude", "agent"], json.dumps(EVENT)))
    run(["/bin/bash", "-c", answer["hookSpecificOutput"]["updatedInput"]["command"]])


def bare():
    run([*BWRAP, "/bin/bash", "-c", COMMAND])


def seconds(call):
    time.sleep(0.05)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


if __name__ == "__main__":
    pairs = [(seconds(hooked), seconds(bare)) for _ in range(100)]
    print(json.dumps([statistics.median(times) for times in zip(*pairs, strict=True)]))
