// A snapshot of the package's public API. docs/testing.md explains how to update it.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

/** Returns the top-level statements of a built declaration file, each on one line and without comments. */
function readStatements(moduleName) {
  const path = join(import.meta.dirname, "../dist/types", moduleName.replace(/\.ts$/, ".d.ts"));
  return (
    readFileSync(path, "utf8")
      .replace(/\/\*\*.*?\*\/|^\/\/[^\n]*|#private;/gms, "")
      // Callers cannot depend on the name of a parameter or of a namespace import.
      .replace(/(?<=\(|, )\w+(?=\??: )|\bT\./g, (name) => (name === "T." ? "" : "_"))
      .split(/^(?=\w)/m)
      .map((statement) => statement.replace(/\s+/g, " ").trim())
      .filter((statement) => statement && statement !== "export {};" && !statement.startsWith("import "))
  );
}

/** Returns the declarations of `moduleName`, with each re-export replaced by what it exports. */
function listDeclarations(moduleName) {
  return readStatements(moduleName).flatMap((statement) => {
    const [, names, source] = statement.match(/^export (?:type )?(\*|\{.*\}) from "(.+)";$/) ?? [];
    if (!source) return [statement];
    const declarations = listDeclarations(source);
    if (names === "*") return declarations;
    // A name without a matching declaration, such as one of `a as b`, stays in the snapshot as it is.
    const findDeclaration = (name) =>
      declarations.find((declaration) => declaration.match(`^export (declare )?\\w+ ${name}\\b`)) ?? name;
    return names.match(/\w[\w ]*\w|\w/g).map(findDeclaration);
  });
}

test("exported declarations match the snapshot", async (t) => {
  const runtimeExports = Object.keys(await import("@doorward/policy")).map((name) => `runtime export ${name}`);
  const lines = [...listDeclarations("index.ts"), ...runtimeExports].sort();
  t.assert.fileSnapshot(lines, join(import.meta.dirname, "snapshots/declarations.txt"), {
    serializers: [(value) => `${value.join("\n")}\n`],
  });
});
