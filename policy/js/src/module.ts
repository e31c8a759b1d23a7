// The single instance of the core WASM module, and its JSON calling convention.

import instance from "#load";
import { PolicyError } from "./error.ts";

interface Exports {
  memory: { buffer: ArrayBuffer };
  doorward_request(length: number): number;
  doorward_call(): number;
  doorward_frame(): number;
  doorward_check(policy: number, length: number, expiresAt: number, revoked: number, now: number): number;
  doorward_check_prepared(prepared: number, length: number, now: number): number;
}

/** The raw exports of the instance. */
export const wasm = instance.exports as unknown as Exports;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * Runs the operation `op`, and returns its success or rejection. Throws `PolicyError` if the module reports an error.
 */
export function callOperation<Result>(op: string, args: unknown, handle: number | null = null): Result {
  const result = callModule(encodeRequest({ op, handle, args }));
  if (result.error) throw new PolicyError(result.error, result.message, result);
  return result;
}

/** Frees `handle` in the module. Does nothing if it is already freed. */
export function releaseHandle(handle: number): void {
  callModule(encodeRequest({ op: "free", handle, args: {} }));
}

/** Returns the size of the module's memory in bytes. It never shrinks, and grows only with peak usage. */
export function memorySize(): number {
  return wasm.memory.buffer.byteLength;
}

function callModule(request: Uint8Array): ReturnType<typeof JSON.parse> {
  // Either call may grow the memory, which replaces its buffer.
  const requestPointer = wasm.doorward_request(request.length);
  if (requestPointer !== 0) new Uint8Array(wasm.memory.buffer).set(request, requestPointer);
  const resultPointer = wasm.doorward_call();
  const length = new DataView(wasm.memory.buffer).getUint32(resultPointer, true);
  return JSON.parse(decoder.decode(new Uint8Array(wasm.memory.buffer, resultPointer + 4, length)));
}

function encodeRequest(request: object): Uint8Array {
  try {
    return encoder.encode(JSON.stringify(request, rejectLossyValues));
  } catch (cause) {
    throw new PolicyError("invalid_input", `the input is not plain JSON data: ${cause}`, { cause });
  }
}

/**
 * A `JSON.stringify` replacer that throws on values that JSON would lose. By default, `undefined` is dropped, NaN
 * becomes null and a class's getters are skipped. Each of those would remove a condition from a call.
 */
function rejectLossyValues(this: Record<string, unknown>, key: string): unknown {
  const value = this[key];
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (Number.isFinite(value) || Array.isArray(value)) return value;
  if (typeof value !== "object") {
    throw new TypeError(`${key} is ${value === undefined || typeof value === "number" ? value : `a ${typeof value}`}`);
  }
  // The prototype chain is tested by length, because another realm has its own `Object.prototype`.
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return value;
  throw new TypeError(`${key} is an instance of a class`);
}
