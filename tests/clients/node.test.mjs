// The Node client. The suite runs one test at a time, in a fresh workspace, with POLICY set.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

import { LuaexecError, ServerGone, open } from "../../src/clients/node/client.js";

const POLICY = process.env.POLICY ?? "";
const STUCK = "flock -s held sh -c 'echo here; sleep 999'";
const LOST = { name: "ServerGone", message: /the luaexec server was killed by SIGKILL/ };

// Leaves the server's pid in a file, after a greeting such as a remote shell may print.
const TELLS_PID = ["sh", "-c", 'echo $$ > pid; echo Welcome; exec "$@"', "sh"];

const client = await open(POLICY, { launcher: TELLS_PID });

/** @param {AbortSignal} [signal] */
function startStuck(signal) {
  return new Promise((resolve) => {
    const result = client.run(STUCK, { signal, onOutput: () => resolve({ result }) });
  });
}

const tests = {
  async runs_a_line_an_argv_or_a_request() {
    assert.equal((await client.run("exit 3")).exit_code, 3);
    assert.equal((await client.run(["echo", "$x;"])).stdout, "$x;\n");
    const stdin = "é\u2028".repeat(40_000);
    const result = await client.run({ command: "cat", stdin, meta: { tag: 7 } });
    assert.deepEqual([result.stdout, result.data], [stdin, 7]);
  },

  async logs_diffs_and_undoes() {
    const made = await client.tool("exec_command", { cmd: "echo x >a" }, { meta: { keeps: true } });
    const [{ id }] = (await client.log()).entries;
    assert.equal(id, made.data?.id);
    assert.match((await client.diff(id)).diff, /\+x\n/);
    assert.equal((await client.undo()).status, "ask");
    assert.deepEqual((await client.undo({ since: id }, { onQuestion: () => "yes" })).undone, [id]);
    assert.equal(existsSync("a"), false);
  },

  async previews() {
    assert.match((await client.run({ command: "echo x >a", dry_run: true })).diff ?? "", /\+x\n/);
    assert.equal(existsSync("a"), false);
  },

  async a_refusal_is_a_result() {
    assert.equal((await client.run("uname")).status, "ask");
    assert.equal((await client.run({ command: "uname", approved: true })).stdout, "Linux\n");
    assert.equal((await client.check("sudo true")).decision, "deny");
  },

  async a_question_is_answered_or_withdrawn() {
    const agreed = await client.run("uname", {
      onQuestion: async ({ kind, target }) => (kind + target === "requestuname" ? "yes" : "no"),
    });
    assert.equal(agreed.stdout, "Linux\n");
    const declined = await client.tool("exec_command", { cmd: "uname" }, { onQuestion: () => "no" });
    assert.match(declined.text, /the user said no/);
    await assert.rejects(client.run("uname", { onQuestion: () => assert.fail("oops") }), /oops/);

    const signals = [];
    const cancelled = await client.run("uname", {
      onQuestion(_, signal) {
        signals.push(signal);
        return client.cancel().then(() => "yes");
      },
    });
    assert.equal(cancelled.status, "cancelled");
    assert.ok(signals[0].aborted);
  },

  async options_reach_the_server() {
    const other = await open("readonly", { options: ["--env", "A=from options"] });
    assert.equal((await other.run("echo $A")).stdout, "from options\n");
    await other.close();
  },

  async tools_answer() {
    assert.equal((await client.tool("exec_command", { cmd: "uname" })).ok, false);
    assert.match(
      (await client.tool("exec_command", { cmd: "uname" }, { approved: true })).text,
      /Linux/,
    );
  },

  async output_streams_whole() {
    const heard = { stdout: "", stderr: "" };
    await client.run("seq 200000; echo aside >&2", {
      onOutput: (from, text) => (heard[from] += text),
    });
    const stdout = Array.from({ length: 200_000 }, (_, n) => `${n + 1}\n`).join("");
    assert.deepEqual(heard, { stdout, stderr: "aside\n" });
  },

  async calls_are_concurrent() {
    const numbers = [...Array(10).keys()];
    const meet = "until set -- in.*; [ $# = 10 ]; do sleep 0.1; done";
    const results = await Promise.all(
      numbers.map((n) => client.run(`: > in.${n}; ${meet}; echo ${n}`)),
    );
    assert.deepEqual(
      results.map((result) => Number(result.stdout)),
      numbers,
    );
  },

  async a_signal_cancels_one_call_and_cancel_all() {
    const controller = new AbortController();
    const [first, second] = [await startStuck(controller.signal), await startStuck()];
    controller.abort();
    assert.equal((await first.result).status, "cancelled");
    assert.equal((await client.run("flock -n held true")).status, "failed");
    await client.cancel();
    assert.equal((await second.result).status, "cancelled");
    await assert.rejects(client.run("true", { signal: controller.signal }), { name: "AbortError" });
  },

  async a_callback_that_throws_ends_its_command() {
    const onOutput = () => assert.fail("from the callback");
    await assert.rejects(client.run(STUCK, { onOutput }), /from the callback/);
    assert.ok((await client.run("flock held true")).ok);
  },

  async so_does_one_that_rejects() {
    const onOutput = async () => assert.fail("from the callback");
    await assert.rejects(client.run(STUCK, { onOutput }), /from the callback/);
    assert.ok((await client.run("flock held true")).ok);
  },

  async a_field_among_the_options_is_refused() {
    // @ts-expect-error: the mistake that is tested
    await assert.rejects(client.run("true", { timeout: 1 }), /timeout is no option/);
  },

  async what_json_cannot_carry_rejects() {
    await assert.rejects(client.run("echo \ud800"), { code: -32700 });
    await assert.rejects(client.run({ command: "true", meta: { tag: 1n } }), TypeError);
    assert.ok((await client.run("true")).ok);
  },

  async a_broken_policy_rejects_with_its_message() {
    writeFileSync(POLICY, "return { timeuot = 1 }");
    await assert.rejects(client.reload(), LuaexecError);
    await assert.rejects(open(POLICY), { name: "ServerGone", message: /did you mean timeout/ });
    assert.equal((await client.run("sudo true")).status, "denied");
  },

  async a_missing_program_rejects() {
    await assert.rejects(open(POLICY, { program: "./absent" }), /cannot start .\/absent/);
  },

  async a_dead_server_fails_pending_and_later_calls() {
    const calls = [await startStuck(), await startStuck()];
    process.kill(Number(readFileSync("pid", "utf8")), "SIGKILL");
    await Promise.all(calls.map((call) => assert.rejects(call.result, LOST)));
    await assert.rejects(client.run("true"), LOST);
  },

  async close_cancels() {
    const call = await startStuck();
    await client.close();
    assert.equal((await call.result).status, "cancelled");
    await assert.rejects(client.run("true"), ServerGone);
  },
};

await tests[/** @type {keyof typeof tests} */ (process.argv[2])]();
await client.close();
console.log("passed");
