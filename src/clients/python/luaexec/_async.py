"""The asyncio client."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from . import _forks, _protocol
from ._protocol import Conversation, Path
from ._types import (
    Check,
    Command,
    Diff,
    Error,
    Json,
    Log,
    OnOutput,
    OnQuestionAsync,
    Question,
    Request,
    Result,
    Scope,
    ToolResult,
    Undone,
)

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

STDIN, STDOUT, STDERR = range(3)


class _Server(asyncio.SubprocessProtocol):
    """Carries a conversation over a process's pipes."""

    def __init__(self) -> None:
        self.conversation = Conversation(self._send)
        self.gone = asyncio.Event()
        self._owner = os.getpid()
        self._loop = asyncio.get_running_loop()
        self._partial = bytearray()
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(STDIN))
        _forks.keep_from_children(self._stdin.get_extra_info("pipe"))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == STDERR:
            self.conversation.overhear(data)
            return
        self._partial += data
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self.conversation.receive(bytes(line + b"\n"))

    def process_exited(self) -> None:
        self._close_after(_protocol.LINGER)

    def connection_lost(self, _: Exception | None) -> None:
        self.conversation.end(self._process.get_returncode() or 0)
        self._process.close()
        self.gone.set()
        if self._timer:
            self._timer.cancel()

    def insist_on_own_loop(self) -> None:
        _forks.insist_on(self._owner)
        if asyncio.get_running_loop() is not self._loop:
            raise Error("the client belongs to the event loop that opened it: open another")

    def hang_up(self) -> None:
        self._stdin.close()
        self._close_after(_protocol.PATIENCE)

    def _close_after(self, seconds: float) -> None:
        """Closing kills the process, and gives up on its pipes."""
        if self._timer:
            self._timer.cancel()
        if not self.gone.is_set():
            self._timer = asyncio.get_running_loop().call_later(seconds, self._process.close)

    def _send(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)


def _consult(on_question: OnQuestionAsync, question: Question) -> asyncio.Future[Any]:
    async def work() -> Any:
        return await on_question(question)

    return asyncio.create_task(work())


class AsyncClient:
    """As Client, for one event loop. Cancelling a task cancels the call that it awaits."""

    def __init__(
        self,
        policy: Path,
        *,
        program: Path = "luaexec",
        options: Sequence[str] = (),
        launcher: Sequence[str] = (),
    ) -> None:
        """Starts nothing: `async with`, or open(), does."""
        self._argv = _protocol.server_argv(policy, program, options, launcher)
        self._server: _Server | None = None

    async def open(self) -> Self:
        """Starts the server, and waits for the policy to load."""
        if self._server:
            raise Error("the client was already opened")
        loop = asyncio.get_running_loop()
        try:
            # In a session of its own, so that Ctrl-C reaches the host alone.
            _, self._server = await loop.subprocess_exec(
                _Server, *self._argv, start_new_session=True
            )
        except OSError as cause:
            raise _protocol.failed_start(self._argv, cause) from cause
        try:
            await self.cancel()  # A new server has nothing to cancel, and answers once it is ready.
        except BaseException:
            await self.close()
            raise
        return self

    async def run(
        self,
        command: Command,
        *,
        on_output: OnOutput | None = None,
        on_question: OnQuestionAsync | None = None,
        **fields: Unpack[Request],
    ) -> Result:
        """Runs a line or an argv. `on_output` is a plain function, called in the loop.

        `on_question` is awaited in a task, which is cancelled if the question is withdrawn.
        """
        params = _protocol.request_params(command, fields)
        return cast(Result, await self._call("run", params, on_output, on_question))

    async def check(self, command: Command, **fields: Unpack[Request]) -> Check:
        """Decides, and runs nothing."""
        return cast(Check, await self._call("check", _protocol.request_params(command, fields)))

    async def tool(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        approved: bool | None = None,
        meta: Mapping[str, Any] | None = None,
        on_question: OnQuestionAsync | None = None,
    ) -> ToolResult:
        """Calls a workspace tool with the arguments that a model gave."""
        params = {"name": name, "arguments": arguments, "approved": approved, "meta": meta}
        return cast(ToolResult, await self._call("tool", params, None, on_question))

    async def log(
        self,
        path: Path | None = None,
        *,
        limit: int | None = None,
        before: str | None = None,
        **scope: Unpack[Scope],
    ) -> Log:
        """The workspace's latest requests, or those that changed `path`, newest first."""
        params = {**scope, "path": path, "limit": limit, "before": before}
        return cast(Log, await self._call("log", params))

    async def diff(self, id: str | None = None, **scope: Unpack[Scope]) -> Diff:
        """What a request changed; by default the last that changed anything."""
        return cast(Diff, await self._call("diff", {**scope, "id": id}))

    async def undo(
        self,
        id: str | None = None,
        *,
        since: str | None = None,
        dry_run: bool = False,
        approved: bool = False,
        on_question: OnQuestionAsync | None = None,
        **scope: Unpack[Scope],
    ) -> Undone:
        """Takes a request back, once a person has approved that. A refusal is a result."""
        params = {**scope, "id": id, "since": since, "dry_run": dry_run, "approved": approved}
        return cast(Undone, await self._call("undo", params, None, on_question))

    async def cancel(self) -> None:
        """Ends every request and shell session, and returns when they are gone."""
        await self._call("cancel", {})

    async def reload(self) -> None:
        """Reads the policy again. If it is broken this raises, and the old one stays."""
        await self._call("reload", {})

    async def close(self) -> None:
        """Ends every command, and the server."""
        if self._server and not self._server.gone.is_set():
            self._server.insist_on_own_loop()
            self._server.hang_up()
            await self._server.gone.wait()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(
        self,
        method: str,
        params: Json,
        on_output: OnOutput | None = None,
        on_question: OnQuestionAsync | None = None,
    ) -> Any:
        if not self._server:
            raise Error("the client is not open: use `async with`, or await open()")
        self._server.insist_on_own_loop()
        future = asyncio.get_running_loop().create_future()
        consult = partial(_consult, on_question) if on_question else None
        number = self._server.conversation.begin(future, method, params, on_output, consult)
        try:
            return await future
        except asyncio.CancelledError:
            self._server.conversation.cancel(number)
            raise
