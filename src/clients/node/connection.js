// JSON-RPC with a `luaexec serve` process.
import { spawn } from "node:child_process";
import { clearTimeout, setTimeout } from "node:timers";

/** @import { Question, RunOptions } from "./luaexec.js" */

/**
 * @typedef {object} Pending
 * @property {(result: any) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {RunOptions["onOutput"]} onOutput
 * @property {RunOptions["onQuestion"]} onQuestion
 */

// How long a server may take to exit before it is killed, which ends its commands too.
const PATIENCE_MS = 10_000;

// How long to wait for a dead server's pipes to end: a launcher's own children may hold them open.
const LINGER_MS = 1000;

const LAST_WORDS_SIZE = 2048;

const ANSWERS = ["yes", "always", "no", undefined];

export class LuaexecError extends Error {
  name = "LuaexecError";

  /**
   * @param {string} message
   * @param {number} [code]
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

export class ServerGone extends LuaexecError {
  name = "ServerGone";
}

/**
 * Calls `onLine` for each line. Only a newline ends one, whatever else Unicode says.
 * @param {import("node:stream").Readable} stream
 * @param {(line: string) => void} onLine
 */
function eachLine(stream, onLine) {
  let partial = "";
  stream.setEncoding("utf8").on("data", (/** @type {string} */ text) => {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    lines.forEach(onLine);
  });
}

/**
 * @param {string} line
 * @returns {any} undefined if it is not JSON
 */
function parse(line) {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

export class Connection {
  #process;
  #gone;
  #lastId = 0;
  #lastWords = "";
  /** @type {Map<number, Pending>} */
  #pending = new Map();
  /** @type {Map<number, AbortController>} */
  #questions = new Map();
  /** @type {string | undefined} */
  #obituary;

  /** @param {string[]} argv */
  constructor([program, ...args]) {
    // In a session of its own, so that Ctrl-C reaches the host alone.
    const child = (this.#process = spawn(program, args, { detached: true }));
    child.on("error", (error) => this.#end(`cannot start ${program}: ${error.message}`));
    this.#gone = new Promise((resolve) => child.on("close", resolve));
    child.on("close", (status, signal) => this.#end(this.#describe(status, signal)));
    child.on("exit", () => this.#giveUpAfter(LINGER_MS));
    child.stdin.on("error", () => {}); // The server has gone, and "close" says how.
    child.stderr.setEncoding("utf8").on("data", (text) => this.#overhear(text));
    eachLine(child.stdout, (line) => this.#receive(line));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {RunOptions} how
   * @returns {Promise<any>}
   */
  async call(method, params, { onOutput, onQuestion, signal, ...others } = {}) {
    const [unknown] = Object.keys(others);
    if (unknown) {
      throw new TypeError(`${unknown} is no option; a request's fields go in the first argument`);
    }
    if (this.#obituary) {
      throw new ServerGone(this.#obituary);
    }
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    const cancel = () => this.#cancel(id);
    this.#send(id, method, { ...params, ...(onOutput && { stream: true }), ...(onQuestion && { ask: true }) });
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onOutput, onQuestion });
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  async close() {
    this.#process.stdin.end();
    this.#giveUpAfter(PATIENCE_MS);
    await this.#gone;
  }

  /** @param {number} delay */
  #giveUpAfter(delay) {
    const timer = setTimeout(() => {
      this.#process.kill("SIGKILL");
      this.#process.stdio.forEach((pipe) => pipe?.destroy());
    }, delay);
    void this.#gone.then(() => clearTimeout(timer));
  }

  /**
   * @param {number} id
   * @param {string} method
   * @param {object} params
   */
  #send(id, method, params) {
    // In this order, the server finds the id even in a line that it refuses to parse.
    this.#process.stdin.write(JSON.stringify({ jsonrpc: "2.0", id, method, params }) + "\n");
  }

  /** @param {number} id */
  #cancel(id) {
    this.#send(0, "cancel", { id }); // No call has the id 0, so the reply is dropped.
  }

  /** @param {number} id */
  #take(id) {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    return pending;
  }

  /** @param {string} line */
  #receive(line) {
    const message = parse(line);
    if (message?.jsonrpc !== "2.0") {
      this.#overhear(line + "\n"); // such as a remote shell's greeting
    } else if (message.method === "output") {
      void this.#deliver(message.params);
    } else if (message.method === "ask") {
      void this.#ask(message.id, message.params);
    } else if (message.method === "withdraw") {
      this.#questions.get(message.params.question)?.abort();
    } else if (message.error) {
      this.#take(message.id)?.reject(new LuaexecError(message.error.message, message.error.code));
    } else {
      this.#take(message.id)?.resolve(message.result);
    }
  }

  /** @param {{ id: number, stream: "stdout" | "stderr", text: string }} output */
  async #deliver({ id, stream, text }) {
    try {
      await this.#pending.get(id)?.onOutput?.(stream, text);
    } catch (error) {
      if (!this.#pending.has(id)) {
        throw error; // An async callback has outlived its call, so nobody else can be told.
      }
      this.#cancel(id);
      this.#take(id)?.reject(error);
    }
  }

  /**
   * @param {number} number
   * @param {Question & { id: number }} params
   */
  async #ask(number, { id, ...question }) {
    const asking = new globalThis.AbortController();
    this.#questions.set(number, asking);
    try {
      const answer = await this.#pending.get(id)?.onQuestion?.(question, asking.signal);
      if (!ANSWERS.includes(answer)) {
        throw new TypeError(`onQuestion gave ${answer}, not "yes", "always", "no" or undefined`);
      }
      const reply = { jsonrpc: "2.0", id: number, result: { answer } };
      this.#process.stdin.write(JSON.stringify(reply) + "\n");
    } catch (error) {
      if (!asking.signal.aborted) {
        this.#cancel(id);
        this.#take(id)?.reject(error);
      }
    } finally {
      this.#questions.delete(number);
    }
  }

  /** @param {string} diagnostics */
  #overhear(diagnostics) {
    this.#lastWords = (this.#lastWords + diagnostics).slice(-LAST_WORDS_SIZE);
  }

  /**
   * @param {number | null} status
   * @param {string | null} signal
   */
  #describe(status, signal) {
    const ending = signal ? `was killed by ${signal}` : `exited with ${status}`;
    const words = this.#lastWords.trim().replace(/^luaexec: /, "");
    return `the luaexec server ${ending}${words && ": "}${words}`;
  }

  /**
   * Fails every call, now and later.
   * @param {string} obituary
   */
  #end(obituary) {
    this.#obituary ??= obituary;
    this.#questions.forEach((asking) => asking.abort());
    for (const id of this.#pending.keys()) {
      this.#take(id)?.reject(new ServerGone(this.#obituary));
    }
  }
}
