// The runtime operations that the Rust code imports. Each call between WASM and JavaScript costs
// about a microsecond, so each function performs a complete operation, and a message head is passed
// as one string: its start lines, then a line for each header name and each value. HTTP forbids
// line breaks in both.

export { waitUntil } from "cloudflare:workers";

/** Durable Object ids by partition name. `idFromName` costs two HMACs. */
const partitionIds = new Map();
const MAX_PARTITION_IDS = 4096;

/** Returns `startLines`, followed by the header lines of the request or response `message`. */
export function serializeHead(message, startLines) {
  let lines = startLines;
  message.headers.forEach((value, name) => {
    lines += `\n${name}\n${value}`;
  });
  return lines;
}

/** Returns the status line and the header lines of `response`. */
export function serializeResponseHead(response) {
  return serializeHead(response, `${response.status}`);
}

/** Returns a `HeadersInit`. The runtime reads an object faster than an array, which only `Set-Cookie` needs. */
function parseHeaders(lines, startIndex) {
  const [joined, cookies] = [{}, []];
  for (let index = startIndex; index < lines.length; index += 2) {
    const [name, value] = [lines[index], lines[index + 1]];
    if (name === "set-cookie") cookies.push([name, value]);
    else joined[name] = Object.hasOwn(joined, name) ? `${joined[name]}, ${value}` : value;
  }
  return cookies.length > 0 ? [...Object.entries(joined), ...cookies] : joined;
}

/** Creates a response from `head`, whose first line is the status. */
export function createResponse(head, body) {
  const lines = head.split("\n");
  return new Response(body, { status: Number(lines[0]), headers: parseHeaders(lines, 1) });
}

/** Sends a request. The first two lines of `head` are its method and its URL. */
export function sendRequest(head, body, binding) {
  const lines = head.split("\n");
  // Cloudflare would cache a URL that ends in .csv or .pdf, and serve it to every organization.
  const init = { method: lines[0], headers: parseHeaders(lines, 2), body, redirect: "manual", cache: "no-store" };
  return (binding ?? globalThis).fetch(lines[1], init);
}

const SMALL_READ_BYTES = 2048;
/** A large read buffer that no stream is using. */
let spareBuffer;

/**
 * Reads a body in chunks. A read is large only after one that filled its buffer, so an idle stream
 * holds 2 KiB. The platform's own 4 KiB reads make a long body cost ten times the CPU.
 */
export class ChunkReader {
  #reader;
  #maxBytes;
  #lastChunk;

  constructor(stream, maxBytes) {
    this.#reader = stream.getReader({ mode: "byob" });
    this.#maxBytes = maxBytes;
  }

  async read() {
    const { value, done } = await this.#reader.read(new Uint8Array(this.#takeBuffer()));
    this.#lastChunk = value;
    return done ? undefined : value;
  }

  /** This may run after the request has ended, when the runtime rejects any use of the stream. */
  cancel() {
    Promise.try(() => this.#reader.cancel()).catch(() => {});
  }

  #takeBuffer() {
    const last = this.#lastChunk;
    if (!last) return new ArrayBuffer(SMALL_READ_BYTES);
    const size = last.byteLength === last.buffer.byteLength ? this.#maxBytes : SMALL_READ_BYTES;
    if (size === last.buffer.byteLength) return last.buffer;
    if (size === SMALL_READ_BYTES) {
      [spareBuffer, this.#lastChunk] = [last.buffer, undefined];
      return new ArrayBuffer(size);
    }
    const buffer = spareBuffer ?? new ArrayBuffer(size);
    spareBuffer = undefined;
    return buffer;
  }
}

/** Sends `command` to the partition `name`. A failed stub is unusable, so each call creates a new one. */
export function callPartition({ CELLS }, name, configDigest, command) {
  let id = partitionIds.get(name);
  if (!id) {
    if (partitionIds.size >= MAX_PARTITION_IDS) partitionIds.clear();
    id = CELLS.idFromName(name);
    partitionIds.set(name, id);
  }
  return CELLS.get(id).execute(configDigest, command);
}

/** Executes `statement`, and returns its rows as a JSON array of arrays, or undefined if it has none. */
export function runSql(sql, statement, parameters) {
  const rows = sql
    .exec(statement, ...parameters)
    .raw()
    .toArray();
  return rows.length > 0 ? JSON.stringify(rows) : undefined;
}

/** Sets the alarm. The output gate delays the command's output until the alarm is stored. */
export function setAlarm(storage, timeMillis) {
  storage.setAlarm(timeMillis).catch(logSweepError);
}

/** Logs a failure to schedule a sweep. A partition has no request id, so the entry has none. */
export function logSweepError(cause) {
  console.error(JSON.stringify({ event: "fault", error: "unswept", reason: `no sweep is scheduled: ${cause}` }));
}
