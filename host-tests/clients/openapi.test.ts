import assert from "node:assert/strict";
import { test } from "node:test";
import { Validator } from "@seriousme/openapi-schema-validator";
import { startDoorward, startExample } from "./servers.ts";

const DEPLOYMENTS = [
  { name: "the default configuration", start: startDoorward, path: "/api/mcp" },
  { name: "an HTTP door", start: startExample, path: "/api/projects/{project}/traces" },
];

for (const { name, start, path } of DEPLOYMENTS) {
  test(`/openapi.json is valid OpenAPI 3.1 with ${name}`, async (t) => {
    const { origin, stop } = await start();
    t.after(stop);
    const document = await (await fetch(`${origin}/openapi.json`)).json();

    const validator = new Validator();
    assert.deepEqual(await validator.validate(document), { valid: true });
    assert.equal(validator.version, "3.1");
    assert.ok(document.paths["/oauth/token"].post);
    assert.ok(document.paths[path].post);

    // The specification also requires unique operation ids and declared path parameters, which its schema cannot
    // express.
    const ids = new Set();
    for (const [template, item] of Object.entries(validator.resolveRefs().paths)) {
      const { parameters: pathParameters = [], ...operations } = item;
      const templateNames = [...template.matchAll(/\{(.*?)\}/g)].map(([, name]) => name);
      for (const { operationId, parameters = [] } of Object.values(operations)) {
        assert.ok(!ids.has(operationId), `${template} repeats the operationId ${operationId}`);
        if (operationId) ids.add(operationId);
        const declaredNames = [...pathParameters, ...parameters]
          .filter((parameter) => parameter.in === "path")
          .map((parameter) => parameter.name);
        assert.deepEqual(declaredNames.toSorted(), templateNames.toSorted(), `the parameters of ${template}`);
      }
    }
  });
}
