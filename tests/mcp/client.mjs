// Drives `luaexec mcp` with the official SDK's clients:  node client.mjs CLIENT SCENARIO SERVER...
import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [flavour, scenario, command, ...args] = process.argv.slice(2);
const identity = { name: "test", version: "1" };

async function connectFirstGeneration(capabilities, onQuestion) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
  const client = new Client(identity, { capabilities });
  if (onQuestion) client.setRequestHandler(ElicitRequestSchema, onQuestion);
  await client.connect(new StdioClientTransport({ command, args }));
  const call = (name, input, options) =>
    client.callTool({ name, arguments: input }, undefined, options);
  return { client, call };
}

async function connectStateless(capabilities, onQuestion) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const client = new Client(identity, { capabilities, versionNegotiation });
  if (onQuestion) client.setRequestHandler("elicitation/create", onQuestion);
  await client.connect(new StdioClientTransport({ command, args }));
  const call = (name, input, options) => client.callTool({ name, arguments: input }, options);
  return { client, call };
}

async function connected(work, onQuestion) {
  const connect = flavour === "stateless" ? connectStateless : connectFirstGeneration;
  const { client, call } = await connect(onQuestion ? { elicitation: {} } : {}, onQuestion);
  const errors = [];
  client.onerror = (error) => errors.push(error);
  try {
    await work(call, client);
    assert.deepEqual(errors, []);
  } finally {
    await client.close();
  }
}

async function appears(path) {
  while (!fs.existsSync(path)) await sleep(10);
}

const scenarios = {
  tools: () =>
    connected(async (call, client) => {
      const { tools } = await client.listTools();
      const names = tools.map((tool) => tool.name);
      assert.deepEqual(names, ["exec_command", "write_stdin", "apply_patch", "view_image"]);
      assert.equal(client.getServerVersion().name, "luaexec");

      const patch = "*** Begin Patch\n*** Add File: greet\n+read a; echo hi $a\n*** End Patch";
      assert.match((await call("apply_patch", { patch })).content[0].text, /^Success.*\nA greet/);
      const started = await call("exec_command", { cmd: "sh greet", tty: true, yield_time_ms: 0 });
      const { session_id } = started.structuredContent;
      const ended = await call("write_stdin", { session_id, chars: "you\n", yield_time_ms: 50000 });
      assert.match(ended.content[0].text, /Process exited with code 0\n[^]*hi you/);
      assert.equal((await call("exec_command", { cmd: "exit 1" })).isError, false);
      assert.equal((await call("exec_command", {})).isError, true);
    }),

  image: () =>
    connected(async (call) => {
      const png = (size) => Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.alloc(size, 7)]);
      fs.writeFileSync("a.png", png(1 << 20));
      const shown = await call("view_image", { path: "a.png" });
      const data = png(1 << 20).toString("base64");
      assert.deepEqual(shown.content, [{ type: "image", mimeType: "image/png", data }]);
      assert.equal(shown.structuredContent, undefined);

      fs.writeFileSync("a.png", png(9 << 20)); // more than this client takes
      assert.match((await call("view_image", { path: "a.png" })).content[0].text, /too large/);
    }),

  async approval() {
    const questions = [];
    const actions = ["decline", "cancel", "accept", "decline"];
    const answer = ({ params }) => {
      const action = actions[questions.push(params.message) - 1];
      return action === "accept" ? { action, content: { allow: true } } : { action };
    };
    await connected(async (call) => {
      await call("exec_command", { cmd: "true" });
      for (const [index, action] of actions.entries()) {
        const result = await call("exec_command", { cmd: `touch made${index}` });
        assert.equal(result.isError, action !== "accept");
        assert.equal(fs.existsSync(`made${index}`), action === "accept");
        assert.match(questions[index], new RegExp(`It makes a file[^]*touch made${index}`));
      }
      assert.equal(questions.length, actions.length);
    }, answer);
    await connected(async (call) => {
      const result = await call("exec_command", { cmd: "touch unasked" });
      assert.match(result.content[0].text, /needs approval.*It makes a file/);
      assert.deepEqual([result.isError, fs.existsSync("unasked")], [true, false]);
    });
  },

  async held() {
    const questions = [];
    const answer = ({ params }) => {
      questions.push(params.message);
      return { action: "accept", content: { allow: true, always: true } };
    };
    fs.writeFileSync("job", "echo run >> runs; touch ../outside/made");
    await connected(async (call) => {
      await call("exec_command", { cmd: "sh job", grants: ["write:../outside"] });
      assert.match(questions.join("\0"), /outside needs approval[^]*\0[^]*touch \.\.\/outside/);
      assert.ok(fs.existsSync("../outside/made"));
      assert.equal((await call("exec_command", { cmd: "sh job" })).structuredContent.exit_code, 0);
      assert.deepEqual([questions.length, fs.readFileSync("runs", "utf8")], [2, "run\nrun\n"]);
    }, answer);
  },

  cancelling: () =>
    connected(async (call) => {
      const controller = new AbortController();
      const cmd = "trap ': >ended; exit' TERM; : >started; sleep 999 & wait";
      const options = { signal: controller.signal };
      const pending = call("exec_command", { cmd, yield_time_ms: 30000 }, options);
      await appears("started");
      controller.abort();
      await assert.rejects(pending);
      await appears("ended");
      assert.equal((await call("exec_command", { cmd: "sleep 0.1" })).isError, false);
    }),
};

await scenarios[scenario]();
console.log("passed");
