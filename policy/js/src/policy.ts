/// <reference lib="esnext.disposable" preserve="true" />

import { checkFramed, checkPreparedFramed } from "./frame.ts";
import { callOperation, releaseHandle } from "./module.ts";
import type * as T from "./types.ts";

const handleRegistry = new FinalizationRegistry(releaseHandle);

/**
 * Runs `op` and returns the handle that it creates, which is valid until it is freed or `owner` is garbage-collected.
 */
function acquireHandle(owner: object, op: string, args: object, policyHandle?: number): number {
  const { handle } = callOperation<{ handle: number }>(op, args, policyHandle);
  handleRegistry.register(owner, handle, owner);
  return handle;
}

function freeHandle(owner: object, handle: number): void {
  handleRegistry.unregister(owner);
  releaseHandle(handle);
}

/** A validated and compiled `doorward.toml`. Every method throws `PolicyError` on invalid input. */
export class Policy {
  readonly #handle: number;

  /** Compiles `toml`. Throws `PolicyError` with the code `invalid_config` if it is invalid. */
  constructor(toml: string) {
    this.#handle = acquireHandle(this, "load", { toml });
  }

  /** Returns whether the call is allowed. It is faster than `decide`. */
  check(args: T.Decide): T.Verdict {
    return checkFramed(this.#handle, args) ?? callOperation("check", args, this.#handle);
  }

  /** Performs `check`, and also returns the caller's effective scopes and the project that the call acts on. */
  decide(args: T.Decide): T.Outcome<{ scopes: string[]; project: string }, T.Denial> {
    return callOperation("decide", args, this.#handle);
  }

  /**
   * Copies a credential into the module for repeated checks. The copy does not reflect a later revocation or demotion.
   */
  prepare(args: T.Holder): PreparedCredential {
    return new PreparedCredentialHandle(this, this.#handle, args);
  }

  /** Checks that the credential is active and has lost none of its scopes, as the jwt-bearer grant requires. */
  checkIntact(args: T.Holder & { now: T.Timestamp }): T.Verdict {
    return callOperation("check_intact", args, this.#handle);
  }

  /** Charges all of `amount` to a project's budget, or none of it. `meter` is null on first use. */
  spend(args: { meter: T.Meter | null; cost: T.Cost; amount: number; now: T.Timestamp }): T.Spending {
    return callOperation("spend", args, this.#handle);
  }

  /** Matches a request against the HTTP doors' rules. `path` must be still percent-encoded, and have no query. */
  route(args: {
    method: string;
    path: string;
  }): T.Outcome<{ call: T.Call; cost: T.Cost }, "no_rule" | "ambiguous_path"> {
    return callOperation("route", args, this.#handle);
  }

  /** Matches the tool `name` against the rules of the MCP door at `door`. */
  tool(args: { door: string; name: string }): T.Outcome<{ call: T.Call; cost: T.Cost }, "no_rule"> {
    return callOperation("tool", args, this.#handle);
  }

  /** Returns the `tools` that an MCP door lists to a caller. `scopes` are the effective scopes from `decide`. */
  filterTools(args: { door: string; tools: readonly string[]; scopes: readonly string[] }): {
    ok: true;
    tools: string[];
  } {
    return callOperation("filter_tools", args, this.#handle);
  }

  /** Validates the scopes that an agent requests, and adds the scopes that they imply. */
  ask(args: T.Ask): T.Outcome<{ ask: T.Ask }, T.InvalidScope> {
    return callOperation("ask", args, this.#handle);
  }

  /** Returns the scopes of `ask` that `role` can approve. `whole` is true if it can approve all of them. */
  coverage(args: { ask: T.Ask; role: string }): T.Outcome<{ whole: boolean; scopes: string[] }, T.Refusal> {
    return callOperation("coverage", args, this.#handle);
  }

  /** Checks an approval against the maximum scopes of the approver's role, and returns the grant. */
  approve(args: T.Consent): T.Outcome<{ grant: T.Grant }, T.Refusal> {
    return callOperation("approve", args, this.#handle);
  }

  /** Creates the credential when a grant is redeemed, if its approver can still approve it. */
  issue(args: {
    grant: T.Grant;
    approver: T.Membership | null;
    now: T.Timestamp;
  }): T.Outcome<{ credential: T.Credential }, T.Refusal> {
    return callOperation("issue", args, this.#handle);
  }

  /** Creates a claim, which is a pending authorization. `interval` is the number of seconds to wait between polls. */
  startClaim(args: T.ClaimStart): T.Outcome<{ claim: T.Claim; interval: number }, T.InvalidScope> {
    return callOperation("start_claim", args, this.#handle);
  }

  /** Frees the policy and its prepared credentials immediately, without waiting for the garbage collector. */
  free(): void {
    freeHandle(this, this.#handle);
  }

  /** Calls `free` at the end of a `using` block. */
  [Symbol.dispose](): void {
    this.free();
  }
}

/** A credential that `Policy.prepare` copied into the module. */
export interface PreparedCredential extends Disposable {
  /** The policy that prepared the credential. */
  readonly policy: Policy;
  /** Returns whether `call` is allowed at `now`. */
  check(call: T.Call, now: T.Timestamp): T.Verdict;
  /** Frees the copy immediately, without waiting for the garbage collector. */
  free(): void;
}

class PreparedCredentialHandle implements PreparedCredential {
  /** This reference also prevents the policy from being garbage-collected. */
  readonly policy: Policy;
  readonly #handle: number;

  constructor(policy: Policy, policyHandle: number, holder: T.Holder) {
    this.policy = policy;
    this.#handle = acquireHandle(this, "prepare", holder, policyHandle);
  }

  check(call: T.Call, now: T.Timestamp): T.Verdict {
    return checkPreparedFramed(this.#handle, call, now) ?? callOperation("check_prepared", { call, now }, this.#handle);
  }

  free(): void {
    freeHandle(this, this.#handle);
  }

  [Symbol.dispose](): void {
    this.free();
  }
}
