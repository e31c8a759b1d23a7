// Signs and verifies the identity assertion of `service_auth`, which is a JWT signed with ES256.

import { callOperation } from "./module.ts";
import type { Outcome, Timestamp } from "./types.ts";

/** A P-256 public key in JWK format (RFC 7517). */
export interface PublicJwk {
  kty: string;
  crv: string;
  x: string;
  y: string;
  alg?: string;
  use?: string;
  kid?: string;
}

/** The JWT claims of an assertion. `iat` and `exp` are in seconds since the Unix epoch. */
export interface AssertionClaims {
  iss: string;
  aud: string;
  sub: string;
  jti: string;
  iat: number;
  exp: number;
}

/** The argument of `publicKey`. */
export interface SigningKey {
  /** A P-256 private key: 32 bytes in base64url, as in a JWK's `d`. */
  key: string;
}

/** The argument of `signAssertion`. `issuer` becomes both `iss` and `aud`. */
export interface Signing extends SigningKey {
  issuer: string;
  sub: string;
  jti: string;
  credential_expires_at: Timestamp;
  now: Timestamp;
}

/** The argument of `verifyAssertion`. One of `keys` must have signed `assertion`. */
export interface Verifying {
  assertion: string;
  keys: readonly PublicJwk[];
  issuer: string;
  now: Timestamp;
}

/** The reasons for which `verifyAssertion` rejects an assertion. */
export type InvalidAssertion = "malformed" | "signature" | "issuer" | "expired";

/** Returns the public JWK of a private key. Its `kid` is the key's thumbprint (RFC 7638). */
export function publicKey(args: SigningKey): { ok: true; jwk: Required<PublicJwk> } {
  return callOperation("public_key", args);
}

/** Signs an assertion that expires after 30 minutes, or at `credential_expires_at` if that is earlier. */
export function signAssertion(args: Signing): { ok: true; assertion: string; claims: AssertionClaims } {
  return callOperation("sign_assertion", args);
}

/** Verifies an assertion in the exact format that Doorward signs. It is not a general JWT verifier. */
export function verifyAssertion(args: Verifying): Outcome<{ claims: AssertionClaims }, InvalidAssertion> {
  return callOperation("verify_assertion", args);
}
