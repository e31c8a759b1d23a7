// Simulates a developer's shell, with the built `doorward` CLI and a separate home directory.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { createTemporaryDirectory, ROOT, startProgram } from "./subprocess.ts";

/** The absolute path of Cargo's target directory. */
export const TARGET_DIRECTORY = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
const PARENT_DIRECTORY = createTemporaryDirectory();

/** A temporary working directory and home directory in which to run programs. */
export class Terminal {
  directory = mkdtempSync(join(PARENT_DIRECTORY, "work-"));
  #homeDirectory = mkdtempSync(join(PARENT_DIRECTORY, "home-"));

  /** `variables` are added to the environment. `./dev build cli` builds the default `program`. */
  constructor(variables = {}, program = join(TARGET_DIRECTORY, "debug/doorward")) {
    this.program = program;
    this.variables = {
      PATH: this.#homeDirectory + delimiter + process.env.PATH,
      HOME: this.#homeDirectory,
      DOORWARD_CONFIG_HOME: this.#homeDirectory,
      ...variables,
    };
    writeFileSync(join(this.#homeDirectory, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    // The CLI opens a browser with xdg-open on Linux. This replacement only records the URL.
    writeFileSync(join(this.#homeDirectory, "xdg-open"), '#!/bin/sh\nprintf %s "$1" >"$HOME/opened"\n', {
      mode: 0o755,
    });
  }

  /** Writes `text` to the path `name` in the working directory, and creates its parent directories. */
  writeFile(name, text) {
    mkdirSync(dirname(join(this.directory, name)), { recursive: true });
    writeFileSync(join(this.directory, name), text);
  }

  /** Runs `program`, and resolves with `{ status, stdout, stderr }` for any exit status. */
  run(program, args, { cwd = ".", input = "" } = {}) {
    const options = { cwd: resolve(this.directory, cwd), env: this.variables, timeout: 60_000 };
    return new Promise((onExit) => {
      const child = execFile(program, args, options, (_, stdout, stderr) =>
        onExit({ status: child.exitCode, stdout, stderr }),
      );
      child.stdin.on("error", () => {}).end(input);
    });
  }

  /** Runs the CLI, asserts that it exits with `expectedStatus`, and returns its stdout followed by its stderr. */
  async runCli(commandLine, expectedStatus = 0, options = {}) {
    const result = await this.run(this.program, commandLine.split(" "), options);
    assert.equal(result.status, expectedStatus, `doorward ${commandLine}\n${result.stdout}${result.stderr}`);
    return result.stdout + result.stderr;
  }

  /** Runs the CLI with `--json`, asserts that it exits with `expectedStatus`, and returns its parsed stdout. */
  async runCliJson(commandLine, expectedStatus = 0, options = {}) {
    const result = await this.run(this.program, ["--json", ...commandLine.split(" ")], options);
    assert.equal(result.status, expectedStatus, `doorward ${commandLine}\n${result.stdout}${result.stderr}`);
    return JSON.parse(result.stdout);
  }

  /** Runs git, asserts that it succeeds, and returns its trimmed stdout. */
  async runGit(commandLine) {
    const result = await this.run("git", commandLine.split(" "));
    assert.equal(result.status, 0, result.stderr);
    return result.stdout.trim();
  }

  /** Commits all changes in the working directory, and returns the commit id. */
  async commitAll(message) {
    await this.runGit("add --all");
    await this.runGit(`commit --allow-empty --message=${message}`);
    return this.runGit("rev-parse HEAD");
  }

  /** Runs `doorward login` while `user` clicks `button` on the consent page. Returns `{ status, output }`. */
  async login(user, origin, flags = [], button = "Approve") {
    const browserFlags = process.platform === "linux" ? [] : ["--no-browser"];
    const args = ["login", "--url", origin, ...browserFlags, ...flags];
    const login = await startProgram(this.program, args, this.variables, /Open (\S+)\n.* the code (\S+)\./);
    const [, link, code] = login.match;
    try {
      await user.openConsentPage(link, code);
      await user.clickButton(button);
    } catch (error) {
      await login.stop();
      throw error;
    }
    const result = await login.exited;
    if (process.platform === "linux") assert.equal(readFileSync(join(this.#homeDirectory, "opened"), "utf8"), link);
    return result;
  }

  /** Returns the token that the CLI has saved for `origin`, or undefined. */
  getSavedToken(origin) {
    return JSON.parse(readFileSync(join(this.#homeDirectory, "config.json"), "utf8")).tokens[origin];
  }
}

/** Completes a JSON handoff that `user` approves, and returns the API key. */
export async function grantApiKey(user, origin, requested_scopes) {
  const postHandoff = async (step, body) => {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    return (await fetch(`${origin}/api/agent-setup/${step}`, request)).json();
  };
  const { verification_uri, user_code, device_code } = await postHandoff("start", {
    client_name: "CI",
    requested_scopes,
  });
  await user.approve(verification_uri, user_code);
  return (await postHandoff("poll", { device_code })).api_key;
}
