/** Starts `LAUNCHER... PROGRAM serve OPTIONS... POLICY`, and waits for the policy to load. */
export function open(policy: string, how?: OpenOptions): Promise<Client>;

export interface OpenOptions {
  /** "luaexec" by default. */
  program?: string;
  /** Such as `["-C", folder]`. */
  options?: readonly string[];
  /** Runs the server elsewhere, such as `["ssh", "host"]`. */
  launcher?: readonly string[];
}

/** A policy, and the server that holds it. Its calls run concurrently. */
export interface Client {
  /** Runs a line, an argv or a whole request. A refusal is a result, and does not reject. */
  run(request: Command | Request, how?: RunOptions): Promise<Result>;
  /** Decides, and runs nothing. */
  check(request: Command | Request): Promise<Check>;
  /** Calls a workspace tool with the arguments that a model gave. */
  tool(name: string, args: object, how?: ToolOptions): Promise<ToolResult>;
  /** The workspace's latest requests, newest first. */
  log(query?: LogQuery): Promise<{ entries: Entry[]; more: boolean }>;
  /** What a request changed; by default the last that changed anything. */
  diff(id?: string | (Scope & { id?: string })): Promise<Entry & { diff: string; diff_truncated: boolean }>;
  /** Takes a request back, once a person has approved that. A refusal is a result. */
  undo(id?: string | UndoOrder, how?: Omit<RunOptions, "onOutput">): Promise<Undone>;
  /** Ends every request and shell session, and resolves when they are gone. */
  cancel(): Promise<void>;
  /** Reads the policy again. If it is broken this rejects, and the old one stays. */
  reload(): Promise<void>;
  /** Ends every command, and the server. */
  close(): Promise<void>;
}

export interface RunOptions {
  /** Gets output as it comes. If it throws, the command ends and the call rejects. */
  onOutput?: (stream: "stdout" | "stderr", text: string) => void;
  onQuestion?: OnQuestion;
  /** Ends the command, whose result then says "cancelled". If already aborted, the call rejects. */
  signal?: AbortSignal;
}

export interface ToolOptions {
  approved?: boolean;
  meta?: Record<string, unknown>;
  onQuestion?: OnQuestion;
  signal?: AbortSignal;
}

/**
 * Asks a person, while the command waits. `undefined` says that nobody could be asked. The signal
 * aborts if the question is withdrawn. If it throws, the command ends and the call rejects.
 */
export type OnQuestion = (
  question: Question,
  withdrawn: AbortSignal,
) => Answer | undefined | Promise<Answer | undefined>;

export type Answer = "yes" | "always" | "no";

/** Its text comes from a command, so escape it before it is shown. */
export interface Question {
  kind: "request" | "exec" | "write" | "connect";
  target: string;
  reason: string;
  program?: string;
  grants?: string[];
  /** What the answer "always" would store, if it is on offer. */
  always?: string[];
}

export interface Blocked {
  kind: "write" | "exec" | "connect";
  target: string;
  program?: string;
}

/** A call that has no result. `code` is the server's JSON-RPC code. */
export class LuaexecError extends Error {
  code?: number;
}

/** The server did not start, has died or was closed. The client is of no more use. */
export class ServerGone extends LuaexecError {}

export type Command = string | readonly string[];

export interface Request {
  command?: string;
  argv?: readonly string[];
  kind?: "exec" | "seed";
  workspace?: string;
  cwd?: string;
  env?: Record<string, string>;
  stdin?: string;
  tty?: boolean;
  timeout?: number | string | false;
  shell?: string;
  login?: boolean;
  approved?: boolean;
  /** Each "write:PATH", "read:PATH" or "connect:HOST:PORT". They always need approval. */
  grants?: readonly string[];
  required?: boolean;
  restart?: boolean;
  meta?: Record<string, unknown>;
  /** Discards what the command changes, and gives the result a `diff`. */
  dry_run?: boolean;
}

export interface Change {
  path: string;
  change: "added" | "modified" | "deleted";
  type: string;
  size: number;
  summed?: boolean;
  lost?: boolean;
}

export interface Result {
  id?: string;
  undoable?: boolean;
  background?: { id: string; seconds: number; output?: string };
  status: "ok" | "failed" | "timeout" | "denied" | "ask" | "skipped" | "cancelled" | "error";
  ok: boolean;
  message?: string;
  exit_code?: number;
  signal?: number;
  stdout: string;
  stderr: string;
  stdout_bytes: number;
  stderr_bytes: number;
  truncated: boolean;
  redactions: number;
  duration_ms: number;
  usage?: { cpu_ms: number; max_rss_bytes: number };
  limit?: string;
  sandbox?: { engine: string; degraded: string[] };
  tampered?: string[];
  blocked: Blocked[];
  hints: string[];
  changes?: Change[];
  more_changes?: number;
  diff?: string;
  diff_truncated?: boolean;
  data?: unknown;
}

export type Scope = Pick<Request, "workspace" | "meta">;

export interface LogQuery extends Scope {
  path?: string;
  /** 20 by default. */
  limit?: number;
  /** An id: only older requests. */
  before?: string;
}

/** A request in the history. Its command and paths are untrusted text. */
export interface Entry {
  id: string;
  time: string;
  kind: string;
  command: string;
  cwd?: string;
  status: Result["status"] | "running" | "killed";
  exit_code?: number;
  counts: Record<Change["change"], number>;
  changes: (Change & { from?: string })[];
  more_changes?: number;
  lost: number;
  undoes?: string[];
  undone_by?: string;
  unrecorded?: boolean;
  expired?: boolean;
}

export interface UndoOrder extends Scope {
  id?: string;
  /** An id: that request and all later ones. */
  since?: string;
  dry_run?: boolean;
  approved?: boolean;
}

export interface Undone extends Result {
  undone?: string[];
  conflicts?: string[];
  left?: string[];
}

export interface Check {
  decision: "allow" | "ask" | "deny";
  reason?: string;
  grants?: string[];
  commands: Record<string, unknown>[];
  plan?: Record<string, unknown>;
}

export interface ToolResult {
  ok: boolean;
  /** For the model. */
  text: string;
  data?: Record<string, unknown>;
}
