"""Runs commands under a luaexec policy, through `luaexec serve`."""

from ._async import AsyncClient
from ._sync import Call, Client
from ._types import Check, Error, Request, Result, ServerGone, ToolResult

__all__ = [
    "AsyncClient",
    "Call",
    "Check",
    "Client",
    "Error",
    "Request",
    "Result",
    "ServerGone",
    "ToolResult",
]
