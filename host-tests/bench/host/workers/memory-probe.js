// Wraps Doorward's Worker to report the size of its WASM memory. The memory never shrinks, so its size is the peak.

const { Instance } = WebAssembly;
let memory;

WebAssembly.Instance = class extends Instance {
  constructor(...parameters) {
    super(...parameters);
    memory = this.exports.memory;
  }
};

const doorward = await import("../../../../edge/cloudflare/worker.js");

/** Doorward's unmodified Durable Object class. */
export const { Cell } = doorward;

/** Serves `/memory`, and forwards every other request to Doorward. */
export default {
  fetch(request, bindings) {
    if (request.url.endsWith("/memory")) return Response.json(memory.buffer.byteLength);
    return doorward.default.fetch(request, bindings);
  },
};
