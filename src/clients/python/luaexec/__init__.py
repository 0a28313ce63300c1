"""Runs commands under a luaexec policy, through `luaexec serve`."""

from ._async import AsyncClient
from ._sync import Call, Client
from ._types import Answer, Blocked, Check, Error, Question, Request, Result, ServerGone, ToolResult

__all__ = [
    "Answer",
    "AsyncClient",
    "Blocked",
    "Call",
    "Check",
    "Client",
    "Error",
    "Question",
    "Request",
    "Result",
    "ServerGone",
    "ToolResult",
]
