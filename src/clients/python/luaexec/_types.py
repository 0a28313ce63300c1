"""What goes to the server and comes back. All of it is plain dictionaries."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

Answer = Literal["yes", "always", "no"]
Command = str | Sequence[str]
Json = dict[str, Any]
OnOutput = Callable[[Literal["stdout", "stderr"], str], object]
Status = Literal["ok", "failed", "timeout", "denied", "ask", "skipped", "cancelled", "error"]


class Error(Exception):
    """A call that has no result. A command that fails or is refused does have one."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class ServerGone(Error):
    """The server did not start, has died or was closed. The client is of no more use."""


class Request(TypedDict, total=False):
    """The fields of a request, besides its command."""

    kind: Literal["exec", "seed"]
    workspace: str
    cwd: str
    env: Mapping[str, str]
    stdin: str
    tty: bool
    timeout: float | str | Literal[False]
    shell: str
    login: bool
    approved: bool
    grants: Sequence[str]
    required: bool
    restart: bool
    meta: Mapping[str, Any]
    dry_run: bool


class _QuestionExtras(TypedDict, total=False):
    program: str
    grants: list[str]
    always: list[str]


class Question(_QuestionExtras):
    """For a person. Its text comes from a command, so escape it before it is shown."""

    kind: Literal["request", "exec", "write", "connect"]
    target: str
    reason: str


# None says that nobody could be asked.
OnQuestion = Callable[[Question], Answer | None]
OnQuestionAsync = Callable[[Question], Awaitable[Answer | None]]


class _BlockedExtras(TypedDict, total=False):
    program: str


class Blocked(_BlockedExtras):
    kind: Literal["write", "exec", "connect"]
    target: str


class Usage(TypedDict):
    cpu_ms: int
    max_rss_bytes: int


class Sandbox(TypedDict):
    engine: str
    degraded: list[str]


class _ChangeExtras(TypedDict, total=False):
    summed: bool
    lost: bool


class Change(_ChangeExtras):
    path: str
    change: Literal["added", "modified", "deleted"]
    type: str
    size: int


class _BackgroundExtras(TypedDict, total=False):
    output: str


class Background(_BackgroundExtras):
    id: str
    seconds: float


class _ResultExtras(TypedDict, total=False):
    id: str
    undoable: bool
    background: Background
    message: str
    exit_code: int
    signal: int
    usage: Usage
    limit: str
    sandbox: Sandbox
    tampered: list[str]
    changes: list[Change]
    more_changes: int
    diff: str
    diff_truncated: bool
    data: Any


class Result(_ResultExtras):
    status: Status
    ok: bool
    stdout: str
    stderr: str
    stdout_bytes: int
    stderr_bytes: int
    truncated: bool
    redactions: int
    duration_ms: int
    blocked: list[Blocked]
    hints: list[str]


class Scope(TypedDict, total=False):
    """Whose history, and what the policy is told."""

    workspace: str
    meta: Mapping[str, Any]


class _EntryExtras(TypedDict, total=False):
    cwd: str
    exit_code: int
    more_changes: int
    undoes: list[str]
    undone_by: str
    unrecorded: bool
    expired: bool


class Entry(_EntryExtras):
    """A request in the history. Its command and paths are untrusted text."""

    id: str
    time: str
    kind: str
    command: str
    status: Status | Literal["running", "killed"]
    counts: dict[Literal["added", "modified", "deleted"], int]
    changes: list[Change]
    lost: int


class Log(TypedDict):
    entries: list[Entry]
    more: bool


class Diff(Entry):
    diff: str
    diff_truncated: bool


class Undone(Result, total=False):
    undone: list[str]
    conflicts: list[str]
    left: list[str]


class _CheckExtras(TypedDict, total=False):
    reason: str
    grants: list[str]
    plan: Json


class Check(_CheckExtras):
    decision: Literal["allow", "ask", "deny"]
    commands: list[Json]


class _ToolExtras(TypedDict, total=False):
    data: Json


class ToolResult(_ToolExtras):
    ok: bool
    text: str
