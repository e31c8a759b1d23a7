// Runs test vectors through the package's public API. It is plain JavaScript, because it runs in every runtime.

import * as doorward from "@doorward/policy";

/** Runs `cases` against the policy `toml`, and returns each reply without its `message`. */
export function replayVectors({ toml, cases }) {
  const policy = new doorward.Policy(toml);
  const operations = {
    ...doorward,
    load: (args) => new doorward.Policy(args.toml),
    checkPrepared: ({ call, now, ...holder }) => policy.prepare(holder).check(call, now),
  };
  const replies = cases.map(({ op, args }) => {
    const name = op.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    try {
      const { message: _, ...reply } = (operations[name] ?? policy[name]).call(policy, args);
      return reply;
    } catch (error) {
      if (!(error instanceof doorward.PolicyError)) throw error;
      return { ok: false, error: error.code, ...(error.key && { key: error.key, line: error.line }) };
    }
  });
  policy.free();
  return replies;
}
