// Runs commands under a luaexec policy, through `luaexec serve`. luaexec.d.ts describes it.
import { basename } from "node:path";

import { Connection } from "./connection.js";

export { LuaexecError, ServerGone } from "./connection.js";

/** @import { Client, Command, OpenOptions, Request } from "./luaexec.js" */

/** @param {string} word */
function quote(word) {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * @param {string} policy
 * @param {OpenOptions} how
 */
function serverArgv(policy, { program = "luaexec", options = [], launcher = [] }) {
  const words = [program, "serve", ...options, "--", policy];
  // Unlike other launchers, ssh joins its words into a line for the remote shell.
  const joins = basename(launcher[0] ?? "") === "ssh";
  return [...launcher, ...(joins ? words.map(quote) : words)];
}

/**
 * @param {Command | Request} request
 * @returns {object}
 */
function requestParams(request) {
  if (typeof request === "string") {
    return { command: request };
  }
  return Array.isArray(request) ? { argv: request } : request;
}

/** @param {string | object} [given] */
function idParams(given = {}) {
  return typeof given === "string" ? { id: given } : given;
}

/**
 * @param {Connection} connection
 * @returns {Client}
 */
function clientOf(connection) {
  return {
    run: (request, how) => connection.call("run", requestParams(request), how),
    check: (request) => connection.call("check", requestParams(request)),
    tool: (name, args, { approved, meta, signal, onQuestion } = {}) =>
      connection.call("tool", { name, arguments: args, approved, meta }, { signal, onQuestion }),
    log: (query) => connection.call("log", query ?? {}),
    diff: (query) => connection.call("diff", idParams(query)),
    undo: (order, how) => connection.call("undo", idParams(order), how),
    cancel: async () => void (await connection.call("cancel", {})),
    reload: async () => void (await connection.call("reload", {})),
    close: () => connection.close(),
  };
}

/** @type {typeof import("./luaexec.js").open} */
export async function open(policy, how = {}) {
  const client = clientOf(new Connection(serverArgv(policy, how)));
  try {
    await client.cancel(); // A new server has nothing to cancel, and answers once it is ready.
  } catch (error) {
    await client.close();
    throw error;
  }
  return client;
}
