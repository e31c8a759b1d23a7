import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { request as send } from "node:http";
import { Readable } from "node:stream";
import { buffer, json } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";

const MB = 1_000_000;
// workerd collects garbage lazily, so the smaller body must be large enough to reach the steady-state peak.
const [SMALL_BODY_MB, LARGE_BODY_MB] = [100, 200];
// This is under half of the size difference, so a door that buffered the body would exceed it.
const ALLOWED_GROWTH_MB = 40;
const BLOCK = randomBytes(MB);

function createBodyStream(megabytes) {
  return Readable.from(Array(megabytes).fill(BLOCK));
}

const MULTIPART_HEADERS = { "Content-Type": "multipart/form-data; boundary=test-boundary" };

/** Returns a multipart body with a file of `megabytes`, followed by a text field named `fieldName`. */
function createMultipartStream(megabytes, fieldName) {
  const start = "--test-boundary\r\nContent-Disposition: form-data; name=";
  const head = Buffer.from(`${start}"file"; filename="a.bin"\r\n\r\n`);
  const tail = Buffer.from(`\r\n${start}"${fieldName}"\r\n\r\nDELETE\r\n--test-boundary--\r\n`);
  return Readable.from([head, ...Array(megabytes).fill(BLOCK), tail]);
}

async function hashStream(stream) {
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const chunk of stream) {
    hash.update(chunk);
    bytes += chunk.length;
  }
  return { bytes, sha256: hash.digest("hex") };
}

/** Delays reading, so that a door without backpressure would buffer the stream. */
async function hashStreamAfterDelay(stream) {
  await setTimeout(500);
  return hashStream(stream);
}

/** Holds a promise for each POST to the upstream, with its `Content-Length`, its bytes and whether it completed. */
const uploads = [];

async function recordUpload(request, response) {
  const chunks = [];
  const isComplete = await finished(request.on("data", (chunk) => chunks.push(chunk))).then(
    () => true,
    () => false,
  );
  response.end();
  return { length: request.headers["content-length"], bytes: Buffer.concat(chunks), isComplete };
}

const upstream = await startHttpServer(async (request, response) => {
  if (request.method === "POST") uploads.push(recordUpload(request, response));
  else if (request.method === "PUT") response.end(JSON.stringify(await hashStreamAfterDelay(request)));
  else createBodyStream(Number(request.url.slice(1))).pipe(response);
});
after(upstream.stop);
const doorward = await startDoorward(`${DEFAULT_CONFIG}
[doors."/files"]
kind = "http"
upstream = "${upstream.origin}"
routes."GET /{megabytes}" = { scope = "eval:read" }
routes."POST /" = { scope = "eval:write" }
routes."PUT /{megabytes}" = { scope = "eval:write" }`);
after(doorward.stop);
const browser = await launchChromium();
const user = await BrowserUser.create(browser, "ada@example.com");
const token = await user.grantToken(doorward.origin, "eval:write").finally(() => browser.close());

async function callDoor(method, megabytes, content, headers = {}) {
  const options = { method, headers: { Authorization: `Bearer ${token}`, ...headers } };
  const [response] = await once(content.pipe(send(`${doorward.origin}/files/${megabytes}`, options)), "response");
  assert.equal(response.statusCode, 200);
  return response;
}

/**
 * Verifies a download, an upload with `Content-Length`, a chunked upload and a multipart upload that the door scans.
 */
async function assertTransfersIntact(megabytes) {
  const sent = await hashStream(createBodyStream(megabytes));
  assert.equal(sent.bytes, megabytes * MB);
  assert.deepEqual(await hashStreamAfterDelay(await callDoor("GET", megabytes, createBodyStream(0))), sent);
  assert.deepEqual(
    await json(await callDoor("PUT", megabytes, createBodyStream(megabytes), { "Content-Length": sent.bytes })),
    sent,
  );
  assert.deepEqual(await json(await callDoor("PUT", megabytes, createBodyStream(megabytes))), sent);
  const form = await hashStream(createMultipartStream(megabytes, "note"));
  const headers = { ...MULTIPART_HEADERS, "Content-Length": form.bytes };
  assert.deepEqual(
    await json(await callDoor("PUT", megabytes, createMultipartStream(megabytes, "note"), headers)),
    form,
  );
}

/** Returns the /proc directory of workerd or Spin, which is the only child of scripts/serve.ts. */
function getRuntimeProcPath() {
  const childListPaths = globSync(`/proc/${doorward.getPid()}/task/*/children`);
  const children = childListPaths.flatMap((path) => readFileSync(path, "utf8").match(/\d+/g) ?? []);
  assert.equal(children.length, 1);
  return `/proc/${children[0]}`;
}

async function measurePeakMemory(transfer) {
  // Writing 5 resets the peak, which would otherwise be the peak from compiling the module.
  writeFileSync(`${getRuntimeProcPath()}/clear_refs`, "5");
  await transfer();
  const [, kibibytes] = readFileSync(`${getRuntimeProcPath()}/status`, "utf8").match(/VmHWM:\s*(\d+)/);
  return Math.round((kibibytes * 1024) / MB);
}

const hasProc = ["clear_refs", `task/${process.pid}/children`].every((name) => existsSync(`/proc/self/${name}`));

test(`${LARGE_BODY_MB} MB body passes the HTTP door intact in both directions, in nearly constant memory`, async (t) => {
  if (!hasProc) {
    await assertTransfersIntact(LARGE_BODY_MB);
    return t.skip("SKIPPED: the bodies arrived intact, but this system has no /proc that shows peak memory");
  }
  const smallPeakMb = await measurePeakMemory(() => assertTransfersIntact(SMALL_BODY_MB));
  const largePeakMb = await measurePeakMemory(() => assertTransfersIntact(LARGE_BODY_MB));
  t.diagnostic(
    `peak resident memory: ${smallPeakMb} MB for ${SMALL_BODY_MB} MB, ${largePeakMb} MB for ${LARGE_BODY_MB} MB`,
  );
  assert.ok(largePeakMb - smallPeakMb < ALLOWED_GROWTH_MB, `peak memory grew by ${largePeakMb - smallPeakMb} MB`);
});

function postBody(content, headers) {
  const init = { method: "POST", headers: { Authorization: `Bearer ${token}`, ...headers }, duplex: "half" };
  return fetch(`${doorward.origin}/files`, { ...init, body: content });
}

test("a scanned body keeps its bytes and its Content-Length", async () => {
  const gzipHeaders = { "Content-Type": "application/json", "Content-Encoding": "gzip" };
  for (const [bytes, headers] of [
    [await buffer(createMultipartStream(0, "note")), MULTIPART_HEADERS],
    [await buffer(createMultipartStream(3, "note")), MULTIPART_HEADERS],
    [gzipSync("{}"), gzipHeaders],
    [gzipSync(JSON.stringify({ data: BLOCK.toString("hex") })), gzipHeaders],
  ]) {
    assert.equal((await postBody(bytes, headers)).status, 200);
    const upload = await uploads.pop();
    assert.ok(upload.bytes.equals(bytes));
    assert.equal(upload.length, String(bytes.length));
  }
});

test("a method override after a large file returns 400 and aborts the upstream request", async () => {
  for (const content of [await buffer(createMultipartStream(3, "_method")), createMultipartStream(3, "_method")]) {
    const response = await postBody(content, MULTIPART_HEADERS);
    assert.equal(response.status, 400);
    assert.match(await response.text(), /may not override the method/);
    const upload = await uploads.pop();
    assert.deepEqual([upload.isComplete, upload.bytes.includes("_method")], [false, false]);
  }
});
