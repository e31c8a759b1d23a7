// The fast path of `check`, which avoids JSON. It writes a request's strings directly into the module's memory, in the
// layout that policy/wasm/frame reads. It supports only short ASCII strings in objects of exactly the expected shape.
// For other input it returns undefined, and the caller falls back to JSON, which accepts the input or reports the
// error.

import { callOperation, wasm } from "./module.ts";
import type { Call, Decide, Denial, Grant, Membership, Timestamp, Verdict } from "./types.ts";

const FRAME_SIZE = 16 * 1024;
/** One ASCII byte encodes both a string's length and null. */
const MAX_STRING_LENGTH = 126;
/** An offset beyond the frame. Every write function propagates it, and the module returns no result for it. */
const INVALID_OFFSET = FRAME_SIZE + 1;

/** The results, indexed by the code that the module returns. Code 0 means that there is no result. */
const RESULTS_BY_CODE: readonly (Verdict | undefined)[] = [
  undefined,
  Object.freeze({ ok: true }),
  ...callOperation<{ denials: [Denial, string][] }>("denials", {}).denials.map(([reason, message]) =>
    Object.freeze({ ok: false, reason, message }),
  ),
];

let frameView = new DataView(new ArrayBuffer(0));
/** Its length becomes 0 when the memory grows, which is cheaper to test than the identity of `memory.buffer`. */
let growthSentinel = new Uint8Array(0);
/** A getter in the input could start another check, which must not overwrite this one's frame. */
let isWriting = false;

/** Runs `Policy.check` on the fast path. Returns undefined if the caller must fall back to JSON. */
export function checkFramed(policyHandle: number, args: Decide): Verdict | undefined {
  if (isWriting) return undefined;
  isWriting = true;
  try {
    const { credential, approver, call, now } = args;
    const { grant, expires_at, revoked } = credential;
    if (!hasExactKeyCount(args, 4) || !hasExactKeyCount(credential, 3)) return undefined;
    if (typeof now !== "number" || typeof expires_at !== "number" || typeof revoked !== "boolean") return undefined;
    const bytes = getFrameView();
    const length = writeGrant(bytes, writeApprover(bytes, writeCall(bytes, call), approver), grant);
    return RESULTS_BY_CODE[wasm.doorward_check(policyHandle, length, expires_at, revoked ? 1 : 0, now)];
  } catch {
    // A required object is missing, or a getter threw or grew the memory.
    return undefined;
  } finally {
    isWriting = false;
  }
}

/** Runs `PreparedCredential.check` on the fast path. Returns undefined if the caller must fall back to JSON. */
export function checkPreparedFramed(preparedHandle: number, call: Call, now: Timestamp): Verdict | undefined {
  if (isWriting || typeof now !== "number") return undefined;
  isWriting = true;
  try {
    return RESULTS_BY_CODE[wasm.doorward_check_prepared(preparedHandle, writeCall(getFrameView(), call), now)];
  } catch {
    return undefined;
  } finally {
    isWriting = false;
  }
}

function getFrameView(): DataView {
  if (growthSentinel.length === 0) {
    growthSentinel = new Uint8Array(wasm.memory.buffer);
    frameView = new DataView(wasm.memory.buffer, wasm.doorward_frame(), FRAME_SIZE);
  }
  return frameView;
}

function writeCall(bytes: DataView, call: Call): number {
  const { scope, door, organization, project } = call;
  const keyCount = 1 + Number(door !== undefined) + Number(organization !== undefined) + Number(project !== undefined);
  if (!hasExactKeyCount(call, keyCount)) return INVALID_OFFSET;
  let offset = writeNullableString(bytes, 0, scope);
  offset = writeNullableString(bytes, offset, door ?? null);
  offset = writeNullableString(bytes, offset, organization ?? null);
  return writeNullableString(bytes, offset, project ?? null);
}

function writeApprover(bytes: DataView, offset: number, approver: Membership | null): number {
  if (approver === null) return writeNullableString(bytes, offset, null);
  const { id, role } = approver;
  return hasExactKeyCount(approver, 2) ? writeString(bytes, writeString(bytes, offset, id), role) : INVALID_OFFSET;
}

function writeGrant(bytes: DataView, startOffset: number, grant: Grant): number {
  const { kind, audience, organization, project, membership, scopes, approver } = grant;
  // The decision does not use `approver`, so it is validated but not written.
  if (!hasExactKeyCount(grant, 7) || typeof approver !== "string" || !approver.isWellFormed()) return INVALID_OFFSET;
  if (!Array.isArray(scopes)) return INVALID_OFFSET;
  let offset = writeString(bytes, startOffset, kind);
  offset = audience === null ? writeNullableString(bytes, offset, null) : writeAudience(bytes, offset, audience);
  offset = writeString(bytes, offset, organization);
  offset = writeNullableString(bytes, offset, project);
  offset = writeString(bytes, offset, membership);
  for (let index = 0; index < scopes.length && offset !== INVALID_OFFSET; index++) {
    offset = writeString(bytes, offset, scopes[index]);
  }
  return offset;
}

function writeAudience(bytes: DataView, offset: number, audience: NonNullable<Grant["audience"]>): number {
  if (audience === "origin" || audience === "api") return writeString(bytes, offset, audience);
  if (!hasExactKeyCount(audience, 1)) return INVALID_OFFSET;
  return "door" in audience
    ? writeString(bytes, writeString(bytes, offset, "door"), audience.door)
    : writeString(bytes, writeString(bytes, offset, "listed"), audience.listed);
}

function writeNullableString(bytes: DataView, offset: number, text: unknown): number {
  if (text !== null) return writeString(bytes, offset, text);
  if (offset >= FRAME_SIZE) return INVALID_OFFSET;
  bytes.setUint8(offset, 0);
  return offset + 1;
}

function writeString(bytes: DataView, offset: number, text: unknown): number {
  if (typeof text !== "string") return INVALID_OFFSET;
  const { length } = text;
  if (length > MAX_STRING_LENGTH || offset + length >= FRAME_SIZE) return INVALID_OFFSET;
  bytes.setUint8(offset, length + 1);
  let combinedBits = 0;
  let index = 0;
  // Each iteration writes four characters, because the loop overhead costs as much as the characters.
  for (; index + 3 < length; index += 4) {
    const a = text.charCodeAt(index);
    const b = text.charCodeAt(index + 1);
    const c = text.charCodeAt(index + 2);
    const d = text.charCodeAt(index + 3);
    combinedBits |= a | b | c | d;
    bytes.setInt32(offset + 1 + index, a | (b << 8) | (c << 16) | (d << 24), true);
  }
  for (; index < length; index++) {
    const code = text.charCodeAt(index);
    combinedBits |= code;
    bytes.setUint8(offset + 1 + index, code);
  }
  return combinedBits < 0x80 ? offset + 1 + length : INVALID_OFFSET;
}

/**
 * Returns whether `value` is a plain object with `expectedCount` keys. The caller has read that many known keys, so
 * this excludes unknown ones.
 */
function hasExactKeyCount(value: object, expectedCount: number): boolean {
  let keyCount = 0;
  for (const _ in value) keyCount++;
  return keyCount === expectedCount && Object.getPrototypeOf(value) === Object.prototype;
}
