// The arguments and results of the module's operations. Records have the same shape in every language.

/** Integer milliseconds since the Unix epoch, as `Date.now()` returns. A `now` in seconds is an error. */
export type Timestamp = number;

/** A success with the fields of `Value`, or a rule's rejection with its `reason`. */
export type Outcome<Value, Reason extends string> =
  ({ readonly ok: true } & Value) | { readonly ok: false; readonly reason: Reason; readonly message: string };

/** The kind of a credential, which depends on the flow that issued it. */
export type Kind = "cli_session" | "oauth_client" | "api_key" | "service_auth";
/** An audience: the issuer's origin, its API, a door by its path, or a listed resource by its URL. */
export type Resource = "origin" | "api" | { door: string } | { listed: string };
/** The budget that a call is charged to. */
export type Cost = "read" | "write";

/** A user's current membership of an organization. A user who leaves and rejoins needs a new `id`. */
export interface Membership {
  id: string;
  role: string;
}

/** The access that an agent requests. */
export interface Ask {
  kind: Kind;
  scopes: readonly string[];
  /** The only resource at which the credential is valid, or null for every resource. */
  audience: Resource | null;
}

/** Approved access. `approver` is the approving user's id, and `membership` is the id of that user's membership. */
export interface Grant extends Ask {
  organization: string;
  approver: string;
  membership: string;
  /** The only project that the grant covers, or null for the whole organization. */
  project: string | null;
}

/** An issued grant, which you store under the hash of its token. */
export interface Credential {
  grant: Grant;
  expires_at: Timestamp;
  revoked: boolean;
}

/**
 * The attributes of a request to authorize. Except for `door`, a null or omitted key imposes no condition. An explicit
 * `undefined` is an error.
 */
export interface Call {
  scope: string | null;
  /** A door's path or a listed resource's URL. Without it, a credential issued for either is denied. */
  door?: string | null;
  organization?: string | null;
  project?: string | null;
}

/** A credential, and the current state of its approver. */
export interface Holder {
  credential: Credential;
  /** The current membership of the user who approved the credential, or null if there is none. */
  approver: Membership | null;
}

/** The argument of `Policy.check` and `Policy.decide`. */
export interface Decide extends Holder {
  call: Call;
  now: Timestamp;
}

/** The reasons for which a call is denied. */
export type Denial =
  | "revoked"
  | "expired"
  | "approver_left"
  | "wrong_audience"
  | "organization_not_served"
  | "not_found"
  | "scope_not_granted"
  | "above_role"
  | "above_kind";

/** The result of an authorization check. */
export type Verdict = Outcome<unknown, Denial>;
/** The reasons for which requested scopes are rejected. */
export type InvalidScope = "unknown_scope" | "admin_scope" | "no_scope" | "unoffered";
/** The reasons for which an approval is rejected. */
export type Refusal = "not_member" | "needs_admin" | "above_role";

/** The argument of `Policy.approve`: a user's approval of `ask`. */
export interface Consent {
  ask: Ask;
  /** The id of the approving user. */
  approver: string;
  membership: Membership;
  organization: string;
  project: string | null;
  /** Whether the user chose to approve only the scopes that their role covers. */
  accept_part: boolean;
}

/** The usage counter of one budget window, which you store between calls to `Policy.spend`. */
export interface Meter {
  readonly used: number;
  readonly resets_at: Timestamp;
}

/** The result of `Policy.spend`: the updated meter, or the number of seconds until the budget resets. */
export type Spending = { readonly limit: number } & (
  | { readonly ok: true; readonly meter: Meter }
  | { readonly ok: false; readonly reason: "exhausted"; readonly message: string; readonly retry_after: number }
);

/** The flow that started a claim: the device grant with its client id, the JSON handoff, or `service_auth`. */
export type Source = { device: { client: string } } | "handoff" | "service_auth";

/** The request parameters of a claim. */
export interface Petition {
  source: Source;
  ask: Ask;
  /** The name that the agent supplied. It is not verified. */
  client_name: string | null;
  login_hint: string | null;
}

/** The argument of `Policy.startClaim`. */
export interface ClaimStart {
  source: Source;
  scopes: readonly string[];
  client_name: string | null;
  /** For `service_auth`, the email address of the only user who may decide. It is null for other sources. */
  login_hint: string | null;
  now: Timestamp;
}

/** A pending authorization. Its `state` is opaque, and must be stored unchanged. */
export interface Claim {
  readonly petition: Petition;
  readonly expires_at: Timestamp;
  readonly state: unknown;
}
