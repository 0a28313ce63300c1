"""Runs one function for the `code` policy. The node and its arguments come as JSON on stdin."""

from __future__ import annotations

import ast
import inspect
import json
import linecache
import sys
import traceback
import types
from typing import Any

request, node_id = json.load(sys.stdin), sys.argv[1]


def arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    try:
        call: Any = ast.parse(f"f({text}\n)", mode="eval").body
        if isinstance(call.func, ast.Name) and all(k.arg for k in call.keywords):
            named = {k.arg: ast.literal_eval(k.value) for k in call.keywords}
            return [ast.literal_eval(a) for a in call.args], named
    except (SyntaxError, ValueError, TypeError, AttributeError):
        pass
    sys.exit("args must be Python literals, such as 1, 'two', key=[3]; nothing was run")


def statements(body: str) -> list[Any]:
    try:
        return ast.parse(body, node_id).body
    except IndentationError:  # dedenting would change multi-line strings
        block: Any = ast.increment_lineno(ast.parse("if 1:\n" + body, node_id), -1).body[0]
        return block.body


def define(module: list[Any]) -> Any:
    module[-1].decorator_list = []  # they belong to a module that is not here
    sys.modules["node"] = types.ModuleType("node")  # where dataclasses look for it
    scope = vars(sys.modules["node"])
    exec(compile(ast.Module(module, []), node_id, "exec"), scope)  # inherits lazy annotations
    return scope[module[-1].name]


def function(name: str, signature: str, body: list[Any]) -> Any:
    ends_in_def = body and isinstance(body[-1], (ast.FunctionDef, ast.AsyncFunctionDef))
    if ends_in_def and (len(body) == 1 or body[-1].name == name):
        return define(body)

    def header(keyword: str) -> Any:
        parameters = signature.partition("(")[2].rstrip() or ")"
        try:
            return ast.parse(f"{keyword} f({parameters}\n pass", "signature")
        except SyntaxError:
            return ast.parse(f"{keyword} f({parameters}: pass", "signature")

    def under(keyword: str) -> Any:
        head = header(keyword).body[0]
        head.name, head.body = name, body or head.body
        return define([head])

    try:
        return under("async def" if signature.lstrip().startswith("async ") else "def")
    except SyntaxError:
        pass
    return under("async def")  # the body awaits


async def settle(value: Any) -> Any:
    return [item async for item in value] if inspect.isasyncgen(value) else await value


def main() -> None:
    args, named = arguments(request["args"])
    linecache.cache[node_id] = 0, None, request["body"].splitlines(True), node_id
    sys.path.append("")
    call = function(
        request["name"].rpartition(".")[2], request["signature"], statements(request["body"])
    )
    spec = inspect.getfullargspec(call)
    if spec.args[:1] in (["self"], ["cls"]) and (spec.varargs or len(args) < len(spec.args)):
        args.insert(0, types.SimpleNamespace())
    value = call(*args, **named)
    if inspect.iscoroutine(value) or inspect.isasyncgen(value):
        import asyncio

        value = asyncio.run(settle(value))
    if value is not None:
        print(list(value) if inspect.isgenerator(value) else value)


try:
    main()
except Exception as error:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != node_id:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    sys.exit(1)
