// Tests invalid input that only JavaScript can pass. The vectors cover the input that any language can pass.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { inspect } from "node:util";
import { runInNewContext } from "node:vm";
import { memorySize, Policy, PolicyError, publicKey } from "@doorward/policy";
import { toml, values } from "./vectors.ts";

const policy = new Policy(toml);
const { credential, approver, now } = values.request;
const request = {
  ...values.request,
  call: { scope: "eval:write", door: "/api", organization: "org_a", project: "web" },
};

afterEach(() => assert.deepEqual(policy.check(request), { ok: true }, "the instance must stay usable"));

/** Returns the rejection reason of `operation`, its error code, or "ok". Any other exception fails the test. */
function getOutcome(operation) {
  try {
    return operation().reason ?? "ok";
  } catch (error) {
    assert.ok(error instanceof PolicyError, error);
    return error.code;
  }
}

/** Asserts that `decide`, `check` and a prepared `check` have the same outcome for `args`, and returns it. */
function getAgreedOutcome(args, label) {
  const [decided, ...checked] = [
    () => policy.decide(args),
    () => policy.check(args),
    () => {
      const { call, now, ...holder } = args;
      using prepared = policy.prepare(holder);
      return prepared.check(call, now);
    },
  ].map(getOutcome);
  assert.deepEqual(checked, [decided, decided], label);
  return decided;
}

/** Yields each copy of `value` in which one part, at any depth, is replaced by `transform(part)`. */
function* generateVariants(value, transform, path = "") {
  for (const [key, part] of Object.entries(value)) {
    const replacePart = (replacement) => Object.assign(structuredClone(value), { [key]: replacement });
    yield [`${path}${key}`, replacePart(transform(part))];
    if (part === null || typeof part !== "object") continue;
    for (const [nestedPath, replacement] of generateVariants(part, transform, `${path}${key}.`)) {
      yield [nestedPath, replacePart(replacement)];
    }
  }
}

const withAudience = (audience) => ({
  ...request,
  credential: { ...credential, grant: { ...credential.grant, audience } },
});
const samples = [request, withAudience({ door: "/api" }), withAudience({ listed: "https://files.example.com" })];

test("unsupported value in any field throws invalid_input", () => {
  const cycle = {};
  cycle.self = cycle;
  const buildNestedArray = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
  const invalidValues = [
    undefined,
    Number.NaN,
    Infinity,
    -1,
    0.5,
    2 ** 53,
    1n,
    Symbol(),
    () => {},
    "\ud800",
    new Array(2),
  ];
  invalidValues.push(
    new Date(0),
    new Map(),
    new String("eval:write"),
    { toJSON: () => null },
    cycle,
    buildNestedArray(200),
  );
  for (const sample of samples) {
    for (const invalidValue of invalidValues) {
      for (const [path, args] of generateVariants(sample, () => invalidValue)) {
        const label = `${path} = ${inspect(invalidValue)}`;
        assert.equal(getAgreedOutcome(args, label), "invalid_input", label);
      }
    }
  }
  assert.equal(getAgreedOutcome({ ...request, call: buildNestedArray(100_000) }), "invalid_input");
  for (const invalidValue of [...invalidValues, null]) {
    assert.equal(
      getOutcome(() => policy.check(invalidValue)),
      "invalid_input",
    );
    assert.equal(
      getOutcome(() => new Policy(invalidValue)),
      "invalid_input",
    );
  }
});

test("fast path and JSON agree on every other modified request", () => {
  const isPlainObject = (part) => part?.constructor === Object;
  const transforms = [
    ...[null, true, 0, -0, 2 ** 53 - 1, "", "origin", [], {}].map((value) => () => value),
    // These cases straddle the frame's limits on string length, character set and total size.
    ...[125, 126, 127, 128, 256].map((length) => (part) => `${part}`.padEnd(length, "x")),
    ...[0, 3, 4].map(
      (index) => (part) =>
        [...`${part}`]
          .map((character, characterIndex) =>
            characterIndex === index ? String.fromCharCode(character.charCodeAt(0) + 256) : character,
          )
          .join(""),
    ),
    (part) => `${part}\0`,
    (part) => (Array.isArray(part) ? [...Array(4000).fill("padding"), ...part] : part),
    (part) => (isPlainObject(part) ? { ...part, extra: 1 } : part),
    (part) => (isPlainObject(part) ? Object.fromEntries(Object.entries(part).slice(1)) : part),
    (part) => (isPlainObject(part) ? Object.assign(Object.create(null), part) : part),
    (part) => (isPlainObject(part) ? Object.create(part) : part),
  ];
  const outcomes = new Set();
  for (const sample of samples) {
    for (const transform of transforms) {
      for (const [path, args] of generateVariants(sample, transform)) {
        outcomes.add(getAgreedOutcome(args, `${path}: ${transform}`));
      }
    }
  }
  for (const expected of ["ok", "invalid_input", "not_found", "scope_not_granted", "approver_left", "wrong_audience"]) {
    assert.ok(outcomes.has(expected), expected);
  }
});

test("ids that differ at any single index do not match", () => {
  for (let length = 1; length <= 33; length++) {
    const organization = "o".repeat(length);
    const ownRequest = { ...request, credential: { ...credential, grant: { ...credential.grant, organization } } };
    const checkOrganization = (organization) =>
      getAgreedOutcome({ ...ownRequest, call: { scope: null, organization } });
    assert.equal(checkOrganization(organization), "ok");
    assert.equal(checkOrganization(`${organization}o`), "not_found");
    for (let index = 0; index < length; index++) {
      assert.equal(checkOrganization("x".padStart(index + 1, "o").padEnd(length, "o")), "not_found");
    }
  }
});

test("class instance with a getter throws invalid_input", () => {
  class Call {
    scope = "eval:read";
    get organization() {
      return "org_b";
    }
  }
  assert.equal(getAgreedOutcome({ ...request, call: new Call() }), "invalid_input");
});

test("plain object from another realm is accepted", () => {
  assert.equal(getAgreedOutcome(runInNewContext(`(${JSON.stringify(request)})`)), "ok");
});

test("getter that re-enters the module cannot change the current check", () => {
  const growMemory = () => {
    const [initialSize, preparedCredentials] = [memorySize(), []];
    while (memorySize() === initialSize) preparedCredentials.push(policy.prepare({ credential, approver }));
    for (const prepared of preparedCredentials) prepared.free();
  };
  for (const reenterModule of [() => policy.check(request), growMemory]) {
    const scopes = Object.defineProperty([], 0, {
      get() {
        reenterModule();
        return "eval:write";
      },
    });
    const args = { ...request, credential: { ...credential, grant: { ...credential.grant, scopes } } };
    assert.equal(policy.check({ ...args, call: { ...request.call, organization: "org_b" } }).reason, "not_found");
  }
});

test("input above a size or nesting limit is rejected", () => {
  assert.equal(getAgreedOutcome({ ...request, call: { scope: "x".repeat(2 << 20) } }), "too_large");
  const depth = 100_000;
  const buildDottedKeyToml = (tableDepth) =>
    `a = ${`{${"a.".repeat(79)}a = `.repeat(tableDepth)}1${"}".repeat(tableDepth)}`;
  for (const text of [
    "#".repeat((1 << 20) + 1),
    `a = ${"[".repeat(depth)}`,
    `a = ${"{a=".repeat(depth)}`,
    `${"a.".repeat(depth)}a = 1`,
    `[${"a.".repeat(depth)}a]`,
    ...[6, 7, 80].map(buildDottedKeyToml),
  ]) {
    assert.equal(
      getOutcome(() => new Policy(text)),
      "invalid_config",
    );
  }
});

test("maximum-size configuration loads", () => {
  const scopes = Array.from(
    { length: 4096 },
    (_, index) => `s${index} = { description = "d", implies = ["s${(index + 1) % 4096}"] }`,
  );
  const roles = Array.from(
    { length: 255 },
    (_, index) => `r${index} = { extends = "${index === 254 ? "owner" : `r${index + 1}`}" }`,
  );
  using largePolicy = new Policy(
    ["[scopes]", ...scopes, "[roles]", 'owner = { scopes = ["s0"] }', ...roles].join("\n"),
  );
  const { ask } = largePolicy.ask({ kind: "cli_session", scopes: ["s1"], audience: null });
  assert.equal(largePolicy.coverage({ ask, role: "r0" }).scopes.length, 4096);
});

test("use after free throws invalid_handle, and a double free does not", () => {
  const ownPolicy = new Policy(toml);
  const [freed, orphan] = [ownPolicy.prepare({ credential, approver }), ownPolicy.prepare({ credential, approver })];
  freed.free();
  freed.free();
  assert.equal(
    getOutcome(() => freed.check(request.call, now)),
    "invalid_handle",
  );
  assert.equal(
    getOutcome(() => orphan.check(request.call, now)),
    "ok",
  );
  ownPolicy.free();
  assert.equal(
    getOutcome(() => ownPolicy.check(request)),
    "invalid_handle",
  );
  assert.equal(
    getOutcome(() => orphan.check(request.call, now)),
    "invalid_handle",
  );
});

test("error message names the field and omits the private key", () => {
  const grant = { ...credential.grant, scopes: ["eval:read", 7] };
  assert.throws(() => policy.check({ ...request, credential: { ...credential, grant } }), {
    message: "credential.grant.scopes[1]: must be a string",
  });
  for (const key of ["hunter2", ["hunter2"]]) {
    assert.throws(
      () => publicKey({ key }),
      ({ message }) => message.startsWith("key: ") && !message.includes("hunter2"),
    );
  }
});
