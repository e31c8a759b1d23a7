const { instance } = await WebAssembly.instantiateStreaming(fetch(new URL("./policy.wasm", import.meta.url)));

/** The module's instance, compiled from the policy.wasm that is served beside this script. */
export default instance;
