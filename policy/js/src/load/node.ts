// An `import` of node:fs would also load streams and promises, which slows startup.
const { readFileSync } = process.getBuiltinModule("node:fs");

const bytes = readFileSync(new URL("./policy.wasm", import.meta.url));

/** The module's instance, compiled synchronously so that `require` can load the package. */
export default new WebAssembly.Instance(new WebAssembly.Module(bytes));
