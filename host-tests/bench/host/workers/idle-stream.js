// A mock upstream for tests of idle streams.

const IDLE_MS = 3_600_000;

/** Responds with the event in the `EVENT` binding, and then keeps the stream open. */
export default {
  fetch(_request, { EVENT }) {
    const { readable, writable } = new IdentityTransformStream();
    const writer = writable.getWriter();
    writer.write(new TextEncoder().encode(EVENT));
    // The runtime cancels a response that has no pending I/O.
    setTimeout(() => writer.close(), IDLE_MS);
    return new Response(readable, { headers: { "Content-Type": "text/event-stream" } });
  },
};
