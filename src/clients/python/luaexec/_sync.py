"""The blocking client."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any, Generic, TypeVar, cast

from . import _forks, _protocol
from ._protocol import Conversation, Path
from ._types import (
    Check,
    Command,
    Diff,
    Json,
    Log,
    OnOutput,
    OnQuestion,
    Question,
    Request,
    Result,
    Scope,
    ToolResult,
    Undone,
)

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Reply = TypeVar("Reply")


class Call(Generic[Reply]):
    """A call that is under way."""

    def __init__(self, future: Future[Reply], cancel: Callable[[], None]) -> None:
        self._future = future
        self._cancel = cancel
        self._owner = os.getpid()

    def cancel(self) -> None:
        """Ends the command, whose result then says "cancelled". Any thread may call it."""
        self._cancel()

    def wait(self) -> Reply:
        """Returns the answer. An interruption, such as Ctrl-C, cancels the call."""
        _forks.insist_on(self._owner)
        try:
            return self._future.result()
        except BaseException:
            self.cancel()
            raise


def _in_background(work: Callable[[IO[bytes]], None], pipe: IO[bytes] | None) -> threading.Thread:
    thread = threading.Thread(target=work, args=(pipe,), name="luaexec", daemon=True)
    thread.start()
    return thread


def _consult(on_question: OnQuestion, question: Question) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # A thread cannot be stopped, only ignored.

    def work() -> None:
        try:
            future.set_result(on_question(question))
        except BaseException as raised:
            future.set_exception(raised)

    threading.Thread(target=work, name="luaexec question", daemon=True).start()
    return future


class Client:
    """A policy, and the server that holds it. Many threads may use one at once."""

    def __init__(
        self,
        policy: Path,
        *,
        program: Path = "luaexec",
        options: Sequence[str] = (),
        launcher: Sequence[str] = (),
    ) -> None:
        """Starts `LAUNCHER... PROGRAM serve OPTIONS... POLICY`, and waits until it is ready."""
        self._process = _spawn(_protocol.server_argv(policy, program, options, launcher))
        self._owner = os.getpid()
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._conversation = Conversation(self._outbox.put)
        self._writer = _in_background(self._write, self._process.stdin)
        self._listener = _in_background(self._overhear, self._process.stderr)
        self._reader = _in_background(self._read, self._process.stdout)
        try:
            self.cancel()  # A new server has nothing to cancel, and answers once it is ready.
        except BaseException:
            self.close()
            raise

    def start(
        self,
        command: Command,
        *,
        on_output: OnOutput | None = None,
        on_question: OnQuestion | None = None,
        **fields: Unpack[Request],
    ) -> Call[Result]:
        """As run(), but returns at once."""
        return self._call("run", _protocol.request_params(command, fields), on_output, on_question)

    def run(
        self,
        command: Command,
        *,
        on_output: OnOutput | None = None,
        on_question: OnQuestion | None = None,
        **fields: Unpack[Request],
    ) -> Result:
        """Runs a line or an argv. `on_output` runs on the client's thread, and may not wait.

        `on_question` runs on a thread of its own, and may wait for a person.
        """
        return self.start(command, on_output=on_output, on_question=on_question, **fields).wait()

    def check(self, command: Command, **fields: Unpack[Request]) -> Check:
        """Decides, and runs nothing."""
        return cast(Check, self._call("check", _protocol.request_params(command, fields)).wait())

    def tool(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        approved: bool | None = None,
        meta: Mapping[str, Any] | None = None,
        on_question: OnQuestion | None = None,
    ) -> ToolResult:
        """Calls a workspace tool with the arguments that a model gave."""
        params = {"name": name, "arguments": arguments, "approved": approved, "meta": meta}
        return cast(ToolResult, self._call("tool", params, None, on_question).wait())

    def log(
        self,
        path: Path | None = None,
        *,
        limit: int | None = None,
        before: str | None = None,
        **scope: Unpack[Scope],
    ) -> Log:
        """The workspace's latest requests, or those that changed `path`, newest first."""
        params = {**scope, "path": path, "limit": limit, "before": before}
        return cast(Log, self._call("log", params).wait())

    def diff(self, id: str | None = None, **scope: Unpack[Scope]) -> Diff:
        """What a request changed; by default the last that changed anything."""
        return cast(Diff, self._call("diff", {**scope, "id": id}).wait())

    def undo(
        self,
        id: str | None = None,
        *,
        since: str | None = None,
        dry_run: bool = False,
        approved: bool = False,
        on_question: OnQuestion | None = None,
        **scope: Unpack[Scope],
    ) -> Undone:
        """Takes a request back, once a person has approved that. A refusal is a result."""
        params = {**scope, "id": id, "since": since, "dry_run": dry_run, "approved": approved}
        return cast(Undone, self._call("undo", params, None, on_question).wait())

    def cancel(self) -> None:
        """Ends every request and shell session, and returns when they are gone."""
        self._call("cancel", {}).wait()

    def reload(self) -> None:
        """Reads the policy again. If it is broken this raises, and the old one stays."""
        self._call("reload", {}).wait()

    def close(self) -> None:
        """Ends every command, and the server."""
        self._stop()
        self._reader.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(
        self,
        method: str,
        params: Json,
        on_output: OnOutput | None = None,
        on_question: OnQuestion | None = None,
    ) -> Call[Any]:
        _forks.insist_on(self._owner)
        future: Future[Any] = Future()
        consult = partial(_consult, on_question) if on_question else None
        number = self._conversation.begin(future, method, params, on_output, consult)
        return Call(future, lambda: self._conversation.cancel(number))

    def _stop(self) -> int:
        self._outbox.put(None)
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(_protocol.PATIENCE)
        self._process.kill()
        return self._process.wait()

    def _write(self, stdin: IO[bytes]) -> None:
        """A thread of its own, so that neither Ctrl-C nor a full pipe can leave half a line."""
        _forks.keep_from_children(stdin)
        with suppress(OSError), stdin:
            while line := self._outbox.get():
                stdin.write(line)
                stdin.flush()

    def _overhear(self, stderr: IO[bytes]) -> None:
        with stderr:
            while diagnostics := os.read(stderr.fileno(), _protocol.READ_SIZE):
                self._conversation.overhear(diagnostics)

    def _read(self, stdout: IO[bytes]) -> None:
        try:
            with stdout:
                for line in stdout:
                    self._conversation.receive(line)
        finally:
            status = self._stop()
            self._writer.join(_protocol.LINGER)
            self._listener.join(_protocol.LINGER)
            self._conversation.end(status)


def _spawn(argv: list[str]) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches the host alone."""
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as cause:
        raise _protocol.failed_start(argv, cause) from cause
