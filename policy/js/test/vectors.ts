// Loads the shared test vectors, and expands their templates.

import { readFileSync } from "node:fs";

const vectorFile = JSON.parse(readFileSync(new URL("../../wasm/tests/vectors.json", import.meta.url), "utf8"));

function expandTemplates(value) {
  if (Array.isArray(value)) return value.map(expandTemplates);
  if (value === null || typeof value !== "object") return value;
  const { $, ...members } = value;
  const expanded = Object.entries(members).map(([key, member]) => [key, expandTemplates(member)]);
  return { ...($ && expandTemplates(vectorFile.values[$])), ...Object.fromEntries(expanded) };
}

/** The configuration that the vectors run against. */
export const toml = vectorFile.policy.join("\n");
/** The named values that the vectors use as templates. */
export const values = expandTemplates(vectorFile.values);

/** Every vector. Each `decide` vector is repeated for `check` and `check_prepared`. */
export const cases = expandTemplates(vectorFile.groups)
  .flatMap((group) => group.cases)
  .flatMap((vector) => {
    if (vector.op !== "decide") return [vector];
    const reply = vector.reply.ok ? { ok: true } : vector.reply;
    return [vector, { ...vector, op: "check", reply }, { ...vector, op: "check_prepared", reply }];
  });
