export * from "./assertions.ts";
export * from "./claims.ts";
export * from "./error.ts";
export { memorySize } from "./module.ts";
export * from "./policy.ts";
export type * from "./types.ts";
