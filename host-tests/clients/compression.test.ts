// Tests an upstream that compresses its responses although Doorward requests the `identity` coding.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import * as zlib from "node:zlib";
import { buildBearerHeader, buildJsonRequest, HttpSession } from "../bench/host/http-session.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";

const COMPRESSORS = {
  gzip: zlib.gzipSync,
  "x-gzip": zlib.gzipSync,
  GZIP: zlib.gzipSync,
  deflate: zlib.deflateSync,
  br: zlib.brotliCompressSync,
  zstd: zlib.zstdCompressSync,
};
const TEXTS = ["small", randomBytes(300_000).toString("hex")];

function createMessage(text) {
  return JSON.stringify({ jsonrpc: "2.0", id: 1, result: { text, tools: [{ name: "get" }, { name: "hidden" }] } });
}

const upstream = await startHttpServer((request, response) => {
  const { "x-coding": coding, "x-text": textIndex, "x-form": format } = request.headers;
  const message = createMessage(TEXTS[textIndex]);
  const body = COMPRESSORS[coding](format === "events" ? `data: ${message}\n\n` : message);
  response.setHeader("Content-Type", format === "events" ? "text/event-stream" : "application/json");
  response.setHeader("Content-Encoding", coding).setHeader("Content-Length", body.length).end(body);
});
after(upstream.stop);
// `--direct` bypasses the development proxy, which would compress responses itself.
const doorward = await startDoorward(
  `${DEFAULT_CONFIG}
  [doors."/http"]
  kind = "http"
  upstream = "${upstream.origin}"
  routes."GET /" = { scope = "eval:read" }
  routes."HEAD /" = { scope = "eval:read" }
  [doors."/tools"]
  kind = "mcp"
  upstream = "${upstream.origin}"
  tools.get = { scope = "eval:read", cost = "read" }`,
  {},
  ["--direct"],
);
after(doorward.stop);
const session = await HttpSession.createOwner(doorward.origin);
const token = await session.createKey();

for (const coding of Object.keys(COMPRESSORS)) {
  test(`${coding} response reaches the caller decoded`, async () => {
    for (const [textIndex, text] of TEXTS.entries()) {
      const headers = { ...buildBearerHeader(token), "X-Coding": coding, "X-Text": textIndex };
      const response = await session.send({ path: "/http", headers });
      assert.equal(response.headers["content-encoding"], undefined);
      assert.ok(response.text === createMessage(text));
      assert.equal((await session.send({ path: "/http", method: "HEAD", headers })).status, 200);
      for (const format of ["json", "events"]) {
        const callMethod = async (method) => {
          const message = { jsonrpc: "2.0", id: 1, method, params: { name: "get" } };
          return JSON.parse(
            (await session.send(buildJsonRequest("/tools", message, { ...headers, "X-Form": format }))).text,
          ).result;
        };
        assert.ok((await callMethod("tools/call")).text === text);
        assert.deepEqual((await callMethod("tools/list")).tools, [{ name: "get" }]);
      }
    }
  });
}
