// The workload for every engine. A request is allowed if its scope is granted and within the approver's role, its
// credential is neither expired nor revoked, and its organization is the credential's.

import { createHash } from "node:crypto";
import type { Decide } from "@doorward/policy";

/** A policy in a form that every engine can load. */
export interface Rules {
  scopes: string[];
  /** Maps each role to its maximum scopes. */
  scopesByRole: Record<string, string[]>;
}

/** An authorization request that always has an approver, a scope and an organization. */
export interface Request extends Decide {
  approver: { id: string; role: string };
  call: { scope: string; organization: string };
}

/** Converts `request` to the engine's format outside the timing, and returns the decision function to time. */
export type Engine = (request: Request) => () => boolean;

const NOW = 1_800_000_000_000;
const DAY_MS = 86_400_000;
const SUBJECTS = ["eval", "runs", "traces", "context", "agent"];

/** Returns a policy with `scopeCount` scopes and four roles. */
export function generateRules(scopeCount: number): Rules {
  const scopes = Array.from({ length: scopeCount }, (_, index) => {
    const subject = `${SUBJECTS[(index >> 1) % SUBJECTS.length]}${String(Math.floor(index / 10)).padStart(2, "0")}`;
    return `${subject}:${index % 2 ? "write" : "read"}`;
  });
  const viewer = scopes.filter((scope) => scope.endsWith(":read"));
  const member = scopes.filter((_, index) => index % 10 !== 9);
  return { scopes, scopesByRole: { viewer, member, admin: scopes, owner: scopes } };
}

/**
 * Returns `count` deterministic requests. Most are allowed, which is the slowest path, and every kind of denial occurs.
 */
export function generateRequests({ scopes, scopesByRole }: Rules, count: number, grantedCount = 5): Request[] {
  let counter = 0;
  const nextHex = () => createHash("sha256").update(`${counter++}`).digest("hex");
  const randomBelow = (limit: number) => Number.parseInt(nextHex().slice(0, 8), 16) % limit;
  const pickRandom = (list: string[]) => list[randomBelow(list.length)] as string;
  // These ids have the same length as the server's.
  const generateId = (prefix: string) => `${prefix}_${nextHex().slice(0, 24)}`;
  return Array.from({ length: count }, () => {
    const startIndex = randomBelow(scopes.length);
    const grantedScopes = [...scopes, ...scopes].slice(startIndex, startIndex + grantedCount);
    const [organization, membership] = [generateId("org"), generateId("mem")];
    const request: Request = {
      credential: {
        grant: {
          kind: "api_key",
          organization,
          approver: generateId("per"),
          membership,
          project: null,
          scopes: grantedScopes,
          audience: null,
        },
        expires_at: randomBelow(16) ? NOW + DAY_MS : NOW - DAY_MS,
        revoked: !randomBelow(16),
      },
      approver: { id: membership, role: pickRandom(Object.keys(scopesByRole)) },
      call: {
        scope: pickRandom(randomBelow(8) ? grantedScopes : scopes),
        organization: randomBelow(16) ? organization : generateId("org"),
      },
      now: NOW + randomBelow(1000),
    };
    // The JSON round trip makes equal strings distinct objects, as they are when read from storage and from a request.
    return JSON.parse(JSON.stringify(request));
  });
}
