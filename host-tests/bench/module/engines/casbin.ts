// The fastest casbin setup that caches no decisions: `enforceSync` on a matcher with no policy rows, flat arguments,
// and prebuilt sets that a custom function queries.

import type * as Casbin from "casbin";
import type { Engine, Rules } from "../workload.ts";

const MODEL = `
[request_definition]
r = key, scope, org, now
[policy_definition]
p = unused
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = !r.key.revoked && r.now < r.key.expires && r.org == r.key.org && has(r.key.granted, r.scope) && has(r.key.maxScopes, r.scope)
`;

/** Returns an engine that evaluates `rules` with the given casbin module. */
export async function createCasbinEngine(
  { newEnforcer, newModelFromString }: typeof Casbin,
  rules: Rules,
): Promise<Engine> {
  const enforcer = await newEnforcer(newModelFromString(MODEL));
  await enforcer.addFunction("has", (set: Set<string>, scope: string) => set.has(scope));
  const scopesByRole = new Map(Object.entries(rules.scopesByRole).map(([role, scopes]) => [role, new Set(scopes)]));
  return ({ credential: { grant, expires_at, revoked }, approver, call, now }) => {
    const key = {
      revoked,
      expires: expires_at,
      org: grant.organization,
      granted: new Set(grant.scopes),
      maxScopes: scopesByRole.get(approver.role),
    };
    return () => enforcer.enforceSync(key, call.scope, call.organization, now);
  };
}
