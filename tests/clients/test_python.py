"""The Python clients. The suite runs one test at a time, in a fresh workspace, with POLICY set."""

import asyncio
import os
import signal
import threading
import unittest
from pathlib import Path
from types import MappingProxyType

import luaexec

POLICY = Path(os.environ["POLICY"])
STUCK = "echo here; sleep 999"
LOST = "the luaexec server was killed by signal 9"
PATCH = "*** Begin Patch\n*** Add File: new\n+patched\n*** End Patch"

# Leaves the server's pid in a file, after a greeting such as a remote shell may print.
TELLS_PID = ["sh", "-c", 'echo $$ > pid; echo Welcome; exec "$@"', "sh"]


def kill_server():
    os.kill(int(Path("pid").read_text()), signal.SIGKILL)


def meeting(number, count):
    """No command can end before all have begun."""
    wait = f"until set -- in.*; [ $# = {count} ]; do sleep 0.1; done"
    return f": > in.{number}; {wait}; echo {number}"


def refuse(*_):
    raise KeyError("from the callback")


def start_stuck(client):
    spoke = threading.Event()
    call = client.start(STUCK, on_output=lambda *_: spoke.set())
    spoke.wait()
    return call


class Blocking(unittest.TestCase):
    def setUp(self):
        self.client = self.enterContext(luaexec.Client(POLICY, launcher=TELLS_PID))

    def test_runs_a_line_or_an_argv(self):
        result = self.client.run("cat; echo $A >&2; exit 3", stdin="é\u2028", env={"A": "b"})
        self.assertEqual((result["stdout"], result["stderr"]), ("é\u2028", "b\n"))
        self.assertEqual((result["status"], result["exit_code"]), ("failed", 3))
        result = self.client.run(("echo", "$x;"), meta=MappingProxyType({"tag": Path("p")}))
        self.assertEqual((result["stdout"], result["data"]), ("$x;\n", "p"))

    def test_logs_diffs_and_undoes(self):
        made = self.client.tool("apply_patch", {"patch": PATCH}, meta={"keeps": True})["data"]["id"]
        [entry] = self.client.log(Path("new"), limit=5)["entries"]
        self.assertEqual(entry["id"], made)
        self.assertLessEqual(luaexec.Entry.__required_keys__, entry.keys())
        diff = self.client.diff()
        self.assertLessEqual(diff.keys(), luaexec.Diff.__annotations__.keys())
        self.assertIn("+patched", diff["diff"])
        self.assertIn("-patched", self.client.undo(dry_run=True)["diff"])
        self.assertEqual(self.client.undo()["status"], "ask")
        undone = self.client.undo(made, on_question=lambda _: "yes")
        self.assertLessEqual(undone.keys(), luaexec.Undone.__annotations__.keys())
        self.assertEqual((undone["undone"], Path("new").exists()), ([made], False))
        self.assertRaises(luaexec.Error, self.client.diff, "zz")

    def test_previews(self):
        self.assertIn("+x\n", self.client.run("echo x >a", dry_run=True)["diff"])
        self.assertFalse(Path("a").exists())

    def test_its_types_name_every_field_of_a_result(self):
        result = self.client.run("exit 3")
        self.assertLessEqual(luaexec.Result.__required_keys__, result.keys())
        self.assertLessEqual(result.keys(), luaexec.Result.__annotations__.keys())

    def test_a_question_may_wait_for_other_calls(self):
        def ask(question):
            self.assertEqual((question["kind"], question["target"]), ("request", "uname"))
            return self.client.run("printf yes")["stdout"]

        self.assertEqual(self.client.run("uname", on_question=ask)["stdout"], "Linux\n")
        self.assertTrue(self.client.tool("exec_command", {"cmd": "uname"}, on_question=ask)["ok"])
        self.assertEqual(self.client.run("uname", on_question=lambda _: None)["status"], "ask")

    def test_a_question_that_goes_wrong_fails_its_call(self):
        with self.assertRaises(KeyError):
            self.client.run("uname; touch ran", on_question=refuse)
        with self.assertRaisesRegex(TypeError, "on_question gave True"):
            self.client.run("uname; touch ran", on_question=lambda _: True)  # type: ignore[arg-type,return-value]
        self.assertEqual(self.client.run("test -e ran")["status"], "failed")

    def test_a_refusal_is_a_result(self):
        self.assertEqual(self.client.run("uname")["status"], "ask")
        self.assertEqual(self.client.run("uname", approved=True)["stdout"], "Linux\n")
        self.assertEqual(self.client.check("sudo true")["decision"], "deny")

    def test_options_reach_the_server(self):
        with luaexec.Client("readonly", options=["--env", "A=from options"]) as client:
            self.assertEqual(client.run("echo $A")["stdout"], "from options\n")

    def test_tools_share_the_workspace(self):
        self.assertTrue(self.client.tool("apply_patch", {"patch": PATCH})["ok"])
        self.assertIn("patched", self.client.tool("exec_command", {"cmd": "cat new"})["text"])
        self.assertIn(
            "Linux", self.client.tool("exec_command", {"cmd": "uname"}, approved=True)["text"]
        )

    def test_output_streams_whole(self):
        heard: dict[str, list[str]] = {"stdout": [], "stderr": []}
        self.client.run("seq 200000; echo aside >&2", on_output=lambda s, t: heard[s].append(t))
        self.assertEqual("".join(heard["stdout"]).split(), [str(n + 1) for n in range(200000)])
        self.assertEqual("".join(heard["stderr"]), "aside\n")

    def test_calls_are_concurrent(self):
        calls = [self.client.start(meeting(n, 10)) for n in range(10)]
        self.assertEqual([int(call.wait()["stdout"]) for call in calls], list(range(10)))

    def test_cancel_ends_one_call_or_all(self):
        first, second = start_stuck(self.client), start_stuck(self.client)
        first.cancel()
        self.assertEqual(first.wait()["status"], "cancelled")
        self.client.cancel()
        self.assertEqual(second.wait()["status"], "cancelled")

    def test_ctrl_c_ends_the_command_and_spares_the_server(self):
        self.assertNotEqual(os.getpgid(int(Path("pid").read_text())), os.getpgrp())
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt = threading.Timer(
            0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]
        )
        with self.assertRaises(KeyboardInterrupt):
            self.client.run(f"flock held sh -c '{STUCK}'", on_output=lambda *_: interrupt.start())
        self.assertTrue(self.client.run("flock held true")["ok"])

    def test_a_callback_that_raises_ends_its_command(self):
        with self.assertRaises(KeyError):
            self.client.run(f"flock held sh -c '{STUCK}'", on_output=refuse)
        self.assertTrue(self.client.run("flock held true")["ok"])

    def test_what_json_cannot_carry_raises(self):
        for value in float("nan"), 10**40:
            with self.assertRaises(luaexec.Error) as raised:
                self.client.run("true", meta={"tag": value})
            self.assertEqual(raised.exception.code, -32700)
        self.assertRaises(TypeError, self.client.run, "cat", stdin=b"bytes")
        self.assertRaises(UnicodeError, self.client.run, "echo \udc80")
        self.assertTrue(self.client.run("true")["ok"])

    def test_a_broken_policy_raises_with_its_message(self):
        POLICY.write_text("return { timeuot = 1 }")
        self.assertRaisesRegex(luaexec.Error, "did you mean timeout", self.client.reload)
        self.assertRaisesRegex(luaexec.ServerGone, "did you mean timeout", luaexec.Client, POLICY)
        self.assertEqual(self.client.run("sudo true")["status"], "denied")

    def test_a_missing_program_raises(self):
        with self.assertRaisesRegex(luaexec.ServerGone, "cannot start ./absent: No such file"):
            luaexec.Client(POLICY, program="./absent")

    def test_a_dead_server_fails_pending_and_later_calls(self):
        calls = [start_stuck(self.client) for _ in range(3)]
        kill_server()
        for call in calls:
            self.assertRaisesRegex(luaexec.ServerGone, LOST, call.wait)
        self.assertRaisesRegex(luaexec.ServerGone, LOST, self.client.run, "true")

    def test_close_cancels_and_leaves_nothing(self):
        before = len(os.listdir("/proc/self/fd")), threading.active_count()
        with luaexec.Client(POLICY) as client:
            call = start_stuck(client)
        self.assertEqual(call.wait()["status"], "cancelled")
        self.assertEqual((len(os.listdir("/proc/self/fd")), threading.active_count()), before)
        self.assertRaises(luaexec.ServerGone, client.run, "true")

    def test_a_tool_keeps_the_servers_approval(self):
        with luaexec.Client(POLICY, options=["--approve"]) as client:
            self.assertIn("Linux", client.tool("exec_command", {"cmd": "uname"})["text"])
            self.assertFalse(client.tool("exec_command", {"cmd": "uname"}, approved=False)["ok"])

    def test_a_forked_child_does_not_keep_the_server(self):
        call = start_stuck(self.client)
        child = os.fork()
        if child == 0:
            self.assertRaisesRegex(luaexec.ServerGone, "fork", call.wait)
            with self.assertRaisesRegex(luaexec.ServerGone, "fork"):
                self.client.run("true")
            os.kill(os.getpid(), signal.SIGSTOP)
        self.addCleanup(os.kill, child, signal.SIGKILL)
        self.assertTrue(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
        self.client.close()
        self.assertRaisesRegex(luaexec.ServerGone, "exited with 0", self.client.run, "true")


class Asynchronous(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().slow_callback_duration = float("inf")
        self.client = await self.enterAsyncContext(luaexec.AsyncClient(POLICY, launcher=TELLS_PID))

    async def start_stuck(self, line=STUCK):
        spoke = asyncio.Event()
        task = asyncio.create_task(self.client.run(line, on_output=lambda *_: spoke.set()))
        await spoke.wait()
        return task

    async def test_previews_logs_diffs_and_undoes(self):
        async def agree(_):
            return "yes"

        self.assertIn("+x\n", (await self.client.run("echo x >a", dry_run=True))["diff"])
        await self.client.tool("exec_command", {"cmd": "echo y >a"}, meta={"keeps": True})
        [entry] = (await self.client.log())["entries"]
        self.assertIn("+y\n", (await self.client.diff(entry["id"]))["diff"])
        undone = await self.client.undo(since=entry["id"], on_question=agree)
        self.assertEqual((undone["status"], Path("a").exists()), ("ok", False))

    async def test_a_question_is_awaited_or_withdrawn(self):
        asked, withdrawn = asyncio.Event(), asyncio.Event()

        async def agree(_):
            return "yes"

        async def ponder(_):
            asked.set()
            try:
                await asyncio.Event().wait()
            finally:
                withdrawn.set()

        self.assertEqual((await self.client.run("uname", on_question=agree))["stdout"], "Linux\n")
        running = asyncio.create_task(self.client.run("uname", on_question=ponder))
        await asked.wait()
        await self.client.cancel()
        await withdrawn.wait()
        self.assertEqual((await running)["status"], "cancelled")

    async def test_runs_and_checks(self):
        result = await self.client.run(["cat"], stdin="é" * 100_000)
        self.assertEqual(result["stdout"], "é" * 100_000)
        self.assertEqual((await self.client.check("uname"))["decision"], "ask")

    async def test_another_loop_is_refused(self):
        for call in (self.client.run("true"), self.client.close()):
            with self.assertRaisesRegex(luaexec.Error, "event loop"):
                await asyncio.to_thread(asyncio.run, call)

    async def test_tools_answer(self):
        self.assertIn("A new", (await self.client.tool("apply_patch", {"patch": PATCH}))["text"])

    async def test_calls_are_concurrent(self):
        results = await asyncio.gather(*(self.client.run(meeting(n, 10)) for n in range(10)))
        self.assertEqual([int(result["stdout"]) for result in results], list(range(10)))

    async def test_cancelling_a_task_ends_its_command(self):
        task = await self.start_stuck(f"flock held sh -c '{STUCK}'")
        task.cancel()
        self.assertTrue((await self.client.run("flock held true"))["ok"])
        self.assertTrue(task.cancelled())

    async def test_a_callback_that_raises_ends_its_command(self):
        with self.assertRaises(KeyError):
            await self.client.run(f"flock held sh -c '{STUCK}'", on_output=refuse)
        self.assertTrue((await self.client.run("flock held true"))["ok"])

    async def test_callbacks_that_asyncio_would_lose_raise(self):
        async def never_awaited(*_):
            pass

        with self.assertRaisesRegex(TypeError, "plain function"):
            await self.client.run("echo", on_output=never_awaited)  # type: ignore[arg-type]
        with self.assertRaisesRegex(RuntimeError, "StopIteration"):
            await self.client.run("echo", on_output=lambda *_: next(iter("")))

    async def test_a_broken_policy_raises_with_its_message(self):
        POLICY.write_text("return { timeuot = 1 }")
        with self.assertRaisesRegex(luaexec.Error, "did you mean timeout"):
            await self.client.reload()
        with self.assertRaisesRegex(luaexec.ServerGone, "did you mean timeout"):
            await luaexec.AsyncClient(POLICY).open()

    async def test_a_client_that_is_not_open_says_so(self):
        client = luaexec.AsyncClient(POLICY, program="./absent")
        with self.assertRaisesRegex(luaexec.ServerGone, "cannot start ./absent"):
            await client.open()
        with self.assertRaisesRegex(luaexec.Error, "not open"):
            await client.run("true")

    async def test_a_dead_server_fails_pending_and_later_calls(self):
        tasks = [await self.start_stuck() for _ in range(3)]
        kill_server()
        for task in tasks:
            with self.assertRaisesRegex(luaexec.ServerGone, LOST):
                await task
        with self.assertRaisesRegex(luaexec.ServerGone, LOST):
            await self.client.run("true")

    async def test_close_cancels(self):
        task = await self.start_stuck()
        await self.client.close()
        self.assertEqual((await task)["status"], "cancelled")


if __name__ == "__main__":
    unittest.main(warnings="error")
