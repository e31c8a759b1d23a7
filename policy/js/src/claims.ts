// The state transitions of a claim, which is a pending authorization that `Policy.startClaim` creates. In one
// transaction, load the claim, call the function, and store the claim that it returns, even if `ok` is false.

import { callOperation } from "./module.ts";
import type { Claim, Outcome, Petition, Source, Timestamp } from "./types.ts";

/** The reasons for which a user cannot preview, decide or renew a claim. */
export type Closed = "expired" | "decided" | "wrong_person";

/**
 * The result of polling or consuming a claim, with the updated `claim` to store. `interval` is the number of seconds to
 * wait before the next poll.
 */
export type Pickup<Parcel> = { claim: Claim } & (
  | Outcome<{ parcel: Parcel }, "denied" | "expired" | "consumed" | "wrong_source">
  | {
      readonly ok: false;
      readonly reason: "pending" | "slow_down";
      readonly message: string;
      readonly interval: number;
    }
);

/** The argument of an operation on a claim for one user. */
export interface Visit {
  claim: Claim;
  /** The user's email address. For `previewClaim` and `decideClaim`, you must have verified it. */
  person: string;
  now: Timestamp;
}

/** The argument of an agent's poll. `source` must equal the source that started the claim. */
export interface Poll {
  claim: Claim;
  source: Source;
  now: Timestamp;
}

/** Returns the claim's request parameters, if `person` may decide it. */
export function previewClaim(args: Visit): Outcome<{ petition: Petition }, Closed> {
  return callOperation("preview_claim", args);
}

/**
 * Approves the claim if `parcel` is a string, which is an opaque payload for the agent, or denies it if `parcel` is
 * null. Only the first decision takes effect.
 */
export function decideClaim(args: Visit & { parcel: string | null }): { claim: Claim } & Outcome<unknown, Closed> {
  return callOperation("decide_claim", args);
}

/** Checks whether a `service_auth` agent whose login hint is `person` may receive a new user code. */
export function renewClaim(args: Visit): Outcome<{ interval: number }, Closed> {
  return callOperation("renew_claim", args);
}

/** Returns an approved claim's `parcel` without consuming it. */
export function pollClaim(args: Poll): Pickup<string> {
  return callOperation("poll_claim", args);
}

/**
 * Consumes the claim and returns its `parcel`. Only one `attempt` id succeeds, and a retry with that id returns a null
 * `parcel`.
 */
export function consumeClaim(args: Poll & { attempt: string }): Pickup<string | null> {
  return callOperation("consume_claim", args);
}
