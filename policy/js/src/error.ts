/** The values of `PolicyError.code`. */
export type ErrorCode = "invalid_input" | "invalid_config" | "invalid_handle" | "too_large" | "full";

/** Thrown when the caller passes invalid input or exceeds a limit. A rule's rejection is returned, and never thrown. */
export class PolicyError extends Error {
  override readonly name = "PolicyError";
  readonly code: ErrorCode;
  /** For `invalid_config`, the invalid key as a TOML path. */
  readonly key: string | undefined;
  /** For `invalid_config`, the 1-based line number of the error. */
  readonly line: number | undefined;

  constructor(code: ErrorCode, message: string, details: { key?: string; line?: number; cause?: unknown } = {}) {
    super(message, details);
    this.code = code;
    this.key = details.key;
    this.line = details.line;
  }
}
