// The fastest Cedar setup: a preparsed policy set, with no schema and no entities.

import type * as Cedar from "@cedar-policy/cedar-wasm/nodejs";
import type { Engine, Rules } from "../workload.ts";

/** Returns an engine that evaluates the rules with the given Cedar module. */
export function createCedarEngine(
  { preparsePolicySet, statefulIsAuthorized }: typeof Cedar,
  { scopesByRole }: Rules,
): Engine {
  const roleConditions = Object.entries(scopesByRole).map(
    ([role, scopes]) => `(context.role == "${role}" && ${JSON.stringify(scopes)}.contains(context.scope))`,
  );
  preparsePolicySet("rules", {
    staticPolicies: `permit (principal, action, resource) when {
      !context.revoked && context.now < context.expires && principal == resource &&
      context.granted.contains(context.scope) && (${roleConditions.join(" || ")})
    };`,
  });
  return ({ credential: { grant, expires_at, revoked }, approver, call, now }) => {
    const request = {
      preparsedPolicySetId: "rules",
      principal: { type: "Organization", id: grant.organization },
      action: { type: "Action", id: "call" },
      resource: { type: "Organization", id: call.organization },
      context: {
        revoked,
        now,
        expires: expires_at,
        granted: [...grant.scopes],
        role: approver.role,
        scope: call.scope,
      },
      entities: [],
    };
    return () => {
      const result = statefulIsAuthorized(request);
      if (result.type !== "success") throw new Error(JSON.stringify(result.errors));
      return result.response.decision === "allow";
    };
  };
}
