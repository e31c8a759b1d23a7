// A Worker cannot compile WASM at run time, so the platform compiles this import when the Worker is uploaded.
// @ts-expect-error: TypeScript has no type for a .wasm file.
import compiled from "./policy.wasm";

/** The module's instance. */
export default new WebAssembly.Instance(compiled);
