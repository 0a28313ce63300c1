// The Node client, with the program that the package carries as the one that it starts here.
import { machine } from "node:os";
import { fileURLToPath } from "node:url";

import { open as openWith } from "../../src/clients/node/client.js";

export * from "../../src/clients/node/client.js";

const CARRIED = fileURLToPath(new URL(`../../dist/${machine()}/luaexec`, import.meta.url));

/** @type {typeof openWith} */
export function open(policy, how = {}) {
  const isElsewhere = Boolean(how.launcher?.length);
  return openWith(policy, isElsewhere ? how : { ...how, program: how.program ?? CARRIED });
}
