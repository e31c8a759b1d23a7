// The loopback listener on which a native client receives its redirect (RFC 8252 section 7.3).

import { startHttpServer } from "./servers.ts";

/** Listens until the test `t` ends. Returns the redirect `uri`, and `requestUrls`, which records each request. */
export async function listenForCallback(t) {
  const requestUrls = [];
  const server = await startHttpServer((request, response) => {
    requestUrls.push(new URL(request.url, uri));
    response.writeHead(200, { "Content-Type": "text/html" });
    response.end('<!doctype html><link rel="icon" href="data:,"><h1>Back at the client</h1>');
  });
  const uri = `${server.origin}/callback`;
  t.after(server.stop);
  return { uri, requestUrls };
}
