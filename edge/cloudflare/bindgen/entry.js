// The Worker's exports. If the WASM instance aborts, the `worker` crate discards the isolate, and
// the runtime starts a new one for the next request.

import { abortIsolate, DurableObject, env } from "cloudflare:workers";
import * as rust from "doorward:bindings";
import { serializeHead } from "./platform.js";

/** A Durable Object restarts for a configuration mismatch at most this often. */
const MIN_RESTART_INTERVAL_MS = 10_000;

let [config, configDigest] = [];
/** The latest bindings, and their text settings as JSON. */
let [bindings, settings] = [];

/** A deploy that changes only a secret can leave an isolate running, and give it new bindings. */
function applyBindings(currentEnv) {
  if (currentEnv === bindings) return;
  const text = JSON.stringify(Object.entries(currentEnv).filter(([, value]) => typeof value === "string"));
  if (text !== settings) configDigest = rust.configure(config, currentEnv);
  [bindings, settings] = [currentEnv, text];
}

// A trap outside a call through the bindings, as in a finalizer, does not reach the crate's handler.
addEventListener("error", ({ error }) => {
  if (error instanceof WebAssembly.RuntimeError) abortIsolate(error.message);
});

/** Loads `configText`. Call it at start-up, so that its CPU time is not charged to a request. */
export function configure(configText) {
  config = configText;
  applyBindings(env);
  rust.warm_up();
}

export default {
  fetch(request, currentEnv) {
    applyBindings(currentEnv);
    return rust.handle_request(serializeHead(request, `${request.method}\n${request.url}`), request);
  },
};

/** One storage partition. Deployed `wrangler.toml` files name this class, so its name is fixed. */
export class Cell extends DurableObject {
  #partition;
  #startedAt = Date.now();

  constructor(state, currentEnv) {
    super(state, currentEnv);
    applyBindings(currentEnv);
    this.#partition = new rust.Partition(state.storage);
  }

  /** Runs `command` only if the sender has the same configuration and protocol. They differ during a deploy. */
  execute(senderDigest, command) {
    if (senderDigest === configDigest) return this.#partition.run_command(command);
    const message = `the Worker has configuration ${senderDigest}, but its Durable Object has ${configDigest}`;
    // A deferred code update leaves an active object on the previous version until it restarts. An
    // object that started recently has the deployed version, so there the sender is the outdated one.
    if (Date.now() - this.#startedAt >= MIN_RESTART_INTERVAL_MS) this.ctx.abort(message);
    throw new Error(message);
  }

  alarm() {
    this.#partition.handle_alarm();
  }
}
