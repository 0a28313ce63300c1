"""Runs commands under a luaexec policy, through `luaexec serve`."""

from ._async import AsyncClient
from ._sync import Call, Client
from ._types import (
    Answer,
    Blocked,
    Change,
    Check,
    Diff,
    Entry,
    Error,
    Log,
    Question,
    Request,
    Result,
    ServerGone,
    ToolResult,
    Undone,
)

__all__ = [
    "Answer",
    "AsyncClient",
    "Blocked",
    "Call",
    "Change",
    "Check",
    "Client",
    "Diff",
    "Entry",
    "Error",
    "Log",
    "Question",
    "Request",
    "Result",
    "ServerGone",
    "ToolResult",
    "Undone",
]
