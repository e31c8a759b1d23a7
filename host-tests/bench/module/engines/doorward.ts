import type * as Doorward from "@doorward/policy";
import type { Engine, Rules } from "../workload.ts";

/** Returns an engine for each API: `Policy.check`, `PreparedCredential.check` and `Policy.decide`. */
export function createDoorwardEngines(
  { Policy }: typeof Doorward,
  { scopes, scopesByRole }: Rules,
): Record<"plain" | "prepared" | "json", Engine> {
  const policy = new Policy(
    [
      "[scopes]",
      ...scopes.map((scope) => `"${scope}" = { description = "${scope}" }`),
      "[roles]",
      ...Object.entries(scopesByRole).map(([role, maxScopes]) => `${role} = { scopes = ${JSON.stringify(maxScopes)} }`),
    ].join("\n"),
  );
  return {
    plain: (request) => () => policy.check(request).ok,
    prepared: ({ credential, approver, call, now }) => {
      const prepared = policy.prepare({ credential, approver });
      return () => prepared.check(call, now).ok;
    },
    json: (request) => () => policy.decide(request).ok,
  };
}
