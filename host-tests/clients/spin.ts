// Runs `spin up` on the repository's spin.toml, or on a variant of it.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findSpin } from "../../scripts/spin.ts";
import { reserveFreePort } from "./port.ts";
import { DEFAULT_CONFIG } from "./servers.ts";
import { createTemporaryDirectory, ROOT, startProgram } from "./subprocess.ts";

/** The text of spin.toml, with an absolute path to the component. */
export const MANIFEST = readFileSync(join(ROOT, "spin.toml"), "utf8").replace('source = "', `source = "${ROOT}/`);

/** Runs Spin until the test `t` ends. `stop` resolves with the exit status and the output. */
export async function startSpin(
  t,
  { manifest = MANIFEST, config = () => DEFAULT_CONFIG, variables = {}, inMemory } = {},
) {
  const [directory, address] = [createTemporaryDirectory(), `127.0.0.1:${await reserveFreePort()}`];
  const origin = `http://${address}`;
  writeFileSync(join(directory, "spin.toml"), manifest);
  writeFileSync(join(directory, "doorward.toml"), config(origin));
  const allVariables = Object.entries({ DOORWARD_SECRET: "s".repeat(32), DOORWARD_ISSUER: origin, ...variables });
  const environment = Object.fromEntries(allVariables.map(([name, value]) => [`SPIN_VARIABLE_${name}`, value]));
  const stateDirectory = inMemory ? "" : join(directory, "state");
  const args = ["up", "--from", join(directory, "spin.toml"), "--listen", address, "--state-dir", stateDirectory];
  const { stop } = await startProgram(findSpin(ROOT).program, args, environment, /Serving/);
  t.after(stop);
  return { origin, stop };
}
