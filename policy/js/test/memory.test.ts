import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { memorySize, Policy } from "@doorward/policy";
import { replayVectors } from "./replay.js";
import { cases, toml, values } from "./vectors.ts";

const policy = new Policy(toml);
const { call, now, ...holder } = values.request;

test("a million calls leave the module's memory the same size", () => {
  const grant = { ...holder.credential.grant, audience: { door: "/api" } };
  const request = { ...values.request, call: { ...call, door: "/api" }, credential: { ...holder.credential, grant } };
  const runTenCalls = () => {
    using prepared = policy.prepare(holder);
    for (let repeat = 0; repeat < 3; repeat++) assert.ok(policy.check(request).ok && prepared.check(call, now).ok);
    assert.ok(policy.decide(request).ok);
    assert.throws(() => policy.spend({ meter: null }));
  };
  for (let round = 0; round < 100; round++) runTenCalls();
  const initialSize = memorySize();
  for (let round = 0; round < 100_000; round++) runTenCalls();
  assert.equal(memorySize(), initialSize);
});

test("no operation leaks memory on success, rejection or error", () => {
  replayVectors({ toml, cases });
  const initialSize = memorySize();
  for (let round = 0; round < 300; round++) replayVectors({ toml, cases });
  assert.equal(memorySize(), initialSize);
});

test("unfreed handles throw full until they are garbage-collected", async () => {
  let preparedCredentials = [];
  assert.throws(
    () => {
      for (;;) preparedCredentials.push(policy.prepare(holder));
    },
    { code: "full" },
  );
  assert.ok(preparedCredentials[0].check(call, now).ok);
  assert.ok(memorySize() < 64 << 20);

  preparedCredentials = [];
  setFlagsFromString("--expose-gc");
  for (let round = 0; round < 10; round++) {
    runInNewContext("gc")();
    await setImmediate();
  }
  assert.ok(policy.prepare(holder).check(call, now).ok);
});
