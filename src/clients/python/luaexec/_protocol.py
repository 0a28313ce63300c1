"""The conversation with `luaexec serve`, apart from how its bytes move."""

import asyncio
import concurrent.futures
import inspect
import itertools
import json
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from ._types import Command, Error, Json, OnOutput, Question, Request, ServerGone

Path = str | os.PathLike[str]
Future = asyncio.Future[Any] | concurrent.futures.Future[Any]

# Starts to put a question to the host, without holding up the server's other lines.
Consult = Callable[[Question], Future]

# Seconds that a server may take to exit before it is killed, which ends its commands too.
PATIENCE = 10

# Seconds to wait for a dead server's stderr to end: a launcher's own children may hold it open.
LINGER = 1

READ_SIZE = 1 << 16
LAST_WORDS_SIZE = 2048


def server_argv(
    policy: Path, program: Path, options: Sequence[str], launcher: Sequence[str]
) -> list[str]:
    words = [os.fspath(program), "serve", *options, "--", os.fspath(policy)]
    # Unlike other launchers, ssh joins its words into a line for the remote shell.
    if launcher and os.path.basename(launcher[0]) == "ssh":
        words = [shlex.quote(word) for word in words]
    return [*launcher, *words]


def failed_start(argv: list[str], cause: OSError) -> ServerGone:
    return ServerGone(f"cannot start {argv[0]}: {cause.strerror}")


def request_params(command: Command, fields: Request) -> Json:
    return {**fields, **({"command": command} if isinstance(command, str) else {"argv": command})}


def _plain(value: Any) -> Any:
    """Turns the mappings, sequences and paths that json does not know into those that it does."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"a request cannot hold a {type(value).__name__}")


def _encode(number: int, method: str, params: Json) -> bytes:
    # In this order, the server finds the id even in a line that it refuses to parse.
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message, ensure_ascii=False, default=_plain).encode() + b"\n"


def _settle(future: Future, outcome: Any) -> None:
    with suppress(asyncio.InvalidStateError, concurrent.futures.InvalidStateError):
        if isinstance(outcome, StopIteration):  # which an asyncio future refuses
            future.set_exception(RuntimeError("on_output raised StopIteration"))
        elif isinstance(outcome, BaseException):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)


class _Pending(NamedTuple):
    future: Future
    on_output: OnOutput | None
    consult: Consult | None


class Conversation:
    """Matches the server's lines to calls. Any thread may begin one, and one thread receives."""

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send
        self._numbers = itertools.count(1)
        self._pending: dict[int, _Pending] = {}
        self._questions: dict[int, Future] = {}
        self._last_words = b""
        self._obituary: str | None = None

    def begin(
        self,
        future: Future,
        method: str,
        params: Json,
        on_output: OnOutput | None = None,
        consult: Consult | None = None,
    ) -> int:
        if inspect.iscoroutinefunction(on_output):
            raise TypeError("on_output is never awaited, so it must be a plain function")
        number = next(self._numbers)
        params = {**params, "ask": True} if consult else params
        line = _encode(number, method, {**params, "stream": True} if on_output else params)
        # Listed before the check, so that a death on another thread cannot miss the call.
        self._pending[number] = _Pending(future, on_output, consult)
        if self._obituary:
            self._finish(number, ServerGone(self._obituary))
        else:
            self._send(line)
        return number

    def cancel(self, number: int) -> None:
        if number in self._pending:
            # No call has the id 0, so the reply is dropped.
            self._send(_encode(0, "cancel", {"id": number}))

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            self.overhear(line)  # such as a remote shell's greeting
        elif message.get("method") == "output":
            self._deliver(message["params"])
        elif message.get("method") == "ask":
            self._ask(message["id"], message["params"])
        elif message.get("method") == "withdraw":
            self._withdraw(message["params"]["question"])
        elif "error" in message:
            error = message["error"]
            self._finish(message["id"], Error(error["message"], error["code"]))
        elif "result" in message:
            self._finish(message["id"], message["result"])

    def overhear(self, diagnostics: bytes) -> None:
        self._last_words = (self._last_words + diagnostics)[-LAST_WORDS_SIZE:]

    def end(self, status: int) -> None:
        """Fails every call, now and later."""
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        words = self._last_words.decode(errors="replace").strip().removeprefix("luaexec: ")
        self._obituary = f"the luaexec server {ending}" + (f": {words}" if words else "")
        for number in self._pending.copy():
            self._finish(number, ServerGone(self._obituary))
        for number in self._questions.copy():
            self._withdraw(number)

    def _deliver(self, output: Json) -> None:
        pending = self._pending.get(output["id"])
        try:
            if pending and pending.on_output and not pending.future.done():
                pending.on_output(output["stream"], output["text"])
        except BaseException as raised:  # It belongs to this call, and the others go on.
            self._abandon(output["id"], raised)

    def _ask(self, number: int, question: Json) -> None:
        call = question.pop("id")
        pending = self._pending.get(call)
        if not pending or not pending.consult:
            self._answer(number, None)
            return
        self._questions[number] = asking = pending.consult(cast(Question, question))
        asking.add_done_callback(lambda _: self._conclude(number, call))

    def _conclude(self, number: int, call: int) -> None:
        if not (asking := self._questions.pop(number, None)):
            return  # It was withdrawn.
        try:
            answer = asking.result()
            if answer not in ("yes", "always", "no", None):
                raise TypeError(f'on_question gave {answer!r}, not "yes", "always", "no" or None')
            self._answer(number, answer)
        except BaseException as raised:
            self._abandon(call, raised)

    def _answer(self, number: int, answer: str | None) -> None:
        message = {"jsonrpc": "2.0", "id": number, "result": {"answer": answer}}
        self._send(json.dumps(message).encode() + b"\n")

    def _withdraw(self, number: int) -> None:
        if asking := self._questions.pop(number, None):
            asking.cancel()

    def _abandon(self, number: int, raised: BaseException) -> None:
        self.cancel(number)
        self._finish(number, raised)

    def _finish(self, number: int, outcome: Any) -> None:
        if pending := self._pending.pop(number, None):
            _settle(pending.future, outcome)
