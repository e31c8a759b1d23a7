// Runs the curl examples of a Markdown page in bash, after substituting their placeholders.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createTemporaryDirectory, runProgram } from "./subprocess.ts";

/** The curl commands in `markdown`. Each must send its request to `origin`. */
export class CurlExamples {
  #curlHome = createTemporaryDirectory();
  #commands;
  #origin;
  /** The examples that have not been run. */
  unexecuted;

  constructor(markdown, origin) {
    this.#origin = origin;
    // A command continues after a newline that is escaped or quoted.
    this.#commands = markdown.match(/^curl (?:'[^']*'|\\\n|.)*/gm) ?? [];
    this.unexecuted = new Set(this.#commands);
    // The configuration file prints the status to standard error, so the command runs unmodified.
    writeFileSync(join(this.#curlHome, ".curlrc"), 'silent\nshow-error\nwrite-out = "%{stderr}%{http_code}"\n');
  }

  /**
   * Runs the only example that matches `pattern`, and returns its status and JSON body. `values` replace its
   * `<placeholders>`, and `variables` are added to its environment.
   */
  async run(pattern, values = {}, variables = {}) {
    const matches = this.#commands.filter((command) => pattern.test(command));
    assert.equal(matches.length, 1, `${pattern} must match exactly one example`);
    const [example] = matches;
    const url = example.match(/https?:\/\/\S+/)[0];
    assert.equal(new URL(url).origin, this.#origin);
    const command = example.replace(/<(\w+)>/g, (placeholder, name) => values[name] ?? assert.fail(placeholder));
    const { stdout, stderr } = await runProgram("bash", ["-c", command], { ...variables, CURL_HOME: this.#curlHome });
    this.unexecuted.delete(example);
    return { status: Number(stderr), body: stdout && JSON.parse(stdout) };
  }
}
