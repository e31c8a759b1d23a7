// Measures the wall time of each command of the `doorward` release build, against each host.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { computeMedian } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { ROOT } from "./cluster.ts";
import { withSpin, withWorkerd } from "./hosts.ts";
import { HttpSession, runConcurrently } from "./http-session.ts";
import { createPageUpsertFactory, prepareAuthorizationRequests } from "./route-requests.ts";

const CLI_PATH = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "release/doorward");
const SAMPLE_COUNT = 5;
const COMMANDS = [
  "completions bash",
  "connect cursor",
  "check",
  "check 1000-routes.toml",
  "gate --offline",
  "gate --offline --expectations 1000-cases.toml",
  "gate",
  "gate --expectations 1000-cases.toml",
  "whoami",
  "link",
  "status",
  "unlink",
  "keys list",
  "stage 1-page.json",
  "stage 500-pages.json",
];

function buildInputFiles(): Record<string, string> {
  const readRepositoryFile = (name: string) => readFileSync(join(ROOT, name), "utf8");
  const routes = Array.from({ length: 1000 }, (_, index) => `routes."GET /r${index}/{id}" = { scope = "eval:read" }\n`);
  const doorConfig = `\n[doors."/v1"]\nkind = "http"\nupstream = "http://127.0.0.1:1"\n${routes.join("")}`;
  const buildPageUpserts = createPageUpsertFactory();
  return {
    "doorward.toml": readRepositoryFile("doorward.toml"),
    "doorward.gate.toml": readRepositoryFile("doorward.gate.toml"),
    "1000-routes.toml": readRepositoryFile("doorward.toml") + doorConfig,
    "1000-cases.toml": '[[allow]]\nrole = "viewer"\ndoor = "/api/mcp"\ntool = "project_plan"\n'.repeat(1000),
    "1-page.json": JSON.stringify(buildPageUpserts(0, 1, "p")),
    "500-pages.json": JSON.stringify(buildPageUpserts(0, 500, "p")),
  };
}

async function timeCommands(origin: string, _: unknown, runtime: string): Promise<Row[]> {
  const session = await HttpSession.createOwner(origin);
  await runConcurrently(1000, 4, await session.createKeyFactory());
  const cwd = mkdtempSync(join(tmpdir(), "doorward-"));
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    DOORWARD_URL: origin,
    DOORWARD_API_KEY: (await prepareAuthorizationRequests(session)).sessionToken,
  };
  const timeProgram = (program: string, commandLine: string): number => {
    const start = performance.now();
    execFileSync(program, commandLine.split(" "), { cwd, env, stdio: "pipe" });
    return performance.now() - start;
  };
  try {
    for (const [name, text] of Object.entries(buildInputFiles())) writeFileSync(join(cwd, name), text);
    for (const commandLine of ["init", "add .", "-c user.name=Test -c user.email=test@example.com commit -m Start"]) {
      timeProgram("git", commandLine);
    }
    // Each round runs every command once, so that each `unlink` has a link to remove.
    const rounds = Array.from({ length: SAMPLE_COUNT }, () =>
      ["--version", ...COMMANDS].map((commandLine) => timeProgram(CLI_PATH, commandLine)),
    );
    const getMedianTime = (index: number) => computeMedian(rounds.map((round) => round[index] ?? Number.NaN));
    return COMMANDS.map((commandLine, index) =>
      createRow(`${runtime}, doorward ${commandLine}, ms (--version)`, getMedianTime(index + 1), getMedianTime(0)),
    );
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Returns a row for each command on each host, with `doorward --version` as the baseline. */
export async function measureCommands(): Promise<Row[]> {
  return [...(await withWorkerd(timeCommands)), ...(await withSpin(timeCommands))];
}
