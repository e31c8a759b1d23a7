// Runs the built component on Spin, or on host-tests/spin-runner if Spin is not installed.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parse, stringify, type TomlTable } from "smol-toml";
import type { Deployment, RunningHost } from "./deployment.ts";

/** Returns the program to run as Spin, and a description of it for display. */
export function findSpin(rootDirectory: string): { program: string; runtime: string } {
  const version = spawnSync("spin", ["--version"], { encoding: "utf8" }).stdout?.trim();
  if (version) return { program: "spin", runtime: version };
  return {
    program: join(rootDirectory, ".tools/bin/spin-runner"),
    runtime: "spin-runner, a substitute (spin is not on PATH)",
  };
}

/** Starts `deployment` on Spin, and resolves when it is listening. */
export async function startSpin(deployment: Deployment): Promise<RunningHost> {
  const { rootDirectory, port, stateDirectory, settings, quiet } = deployment;
  const { program, runtime } = findSpin(rootDirectory);
  const variables = Object.entries(settings).map(([name, value]) => [`SPIN_VARIABLE_${name}`, value]);
  const manifestPath = writeApplication(deployment);
  const child = spawn(
    program,
    ["up", "--from", manifestPath, "--listen", `127.0.0.1:${port}`, "--state-dir", join(stateDirectory, "spin")],
    {
      env: { ...process.env, ...Object.fromEntries(variables) },
      stdio: ["ignore", "pipe", quiet ? "ignore" : "inherit"],
    },
  );
  const exited = once(child, "exit");
  const stop = async (): Promise<void> => {
    child.kill();
    await exited;
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);

  for await (const line of createInterface(child.stdout)) {
    if (!line.startsWith("Serving")) continue;
    child.stdout.resume();
    return { runtime, stop };
  }
  throw new Error(`${program} exited before it started listening`);
}

/** Writes doorward.toml and a copy of spin.toml that declares each of `settings`. Returns the manifest's path. */
function writeApplication({
  rootDirectory,
  buildDirectory,
  port,
  config,
  stateDirectory,
  settings,
}: Deployment): string {
  const manifest = parse(readFileSync(join(rootDirectory, "spin.toml"), "utf8"));
  const component = (manifest.component as TomlTable).doorward as TomlTable;
  component.source = join(rootDirectory, "edge/spin", buildDirectory, "doorward.wasm");
  for (const name of Object.keys(settings).map((name) => name.toLowerCase())) {
    (manifest.variables as TomlTable)[name] = { required: true, secret: true };
    (component.variables as TomlTable)[name] = `{{ ${name} }}`;
  }
  const applicationDirectory = join(stateDirectory, `spin-${port}`);
  rmSync(applicationDirectory, { recursive: true, force: true });
  mkdirSync(applicationDirectory);
  writeFileSync(join(applicationDirectory, "doorward.toml"), config);
  writeFileSync(join(applicationDirectory, "spin.toml"), stringify(manifest));
  return join(applicationDirectory, "spin.toml");
}
