import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { startDoorward } from "./servers.ts";
import { createTemporaryDirectory, ROOT, runProgram, startProgram } from "./subprocess.ts";

// `./dev test` installs this program from requirements.txt.
const EVALGATE_PATH = join(ROOT, ".tools/python/bin/evalgate");

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward();
after(doorward.stop);

test("evalgate CLI completes login, whoami and logout", { timeout: 60_000 }, async (t) => {
  // Without these variables, the CLI would call its vendor's service, replace the developer's session and open a
  // browser.
  const configDirectory = createTemporaryDirectory();
  const variables = { EVALGATE_BASE_URL: doorward.origin, EVALGATE_CONFIG_HOME: configDirectory, BROWSER: "true" };

  const login = await startProgram(EVALGATE_PATH, ["login"], variables, /Open (\S+)\nEnter code: (\S+)\n/);
  t.after(login.stop);
  const [, link, code] = login.match;
  assert.equal(link, `${doorward.origin}/agent/setup`);
  const user = await BrowserUser.create(browser, "ada@example.com");
  await user.approve(link, code);
  const { status, output } = await login.exited;
  assert.equal(status, 0, output);

  const whoami = await runProgram(EVALGATE_PATH, ["whoami"], variables);
  assert.equal(whoami.stdout, "ada\nCredential source: saved-session\nAcme (owner)\n");
  const { access_token } = JSON.parse(readFileSync(join(configDirectory, "config.json"), "utf8"));
  const agent = new Agent(doorward.origin);
  const { credential } = await (await agent.getMe(access_token)).json();
  assert.equal(credential.kind, "cli_session");
  assert.deepEqual(credential.scopes.toSorted(), ["eval:read", "eval:write", "runs:read", "traces:write"]);

  const logout = await runProgram(EVALGATE_PATH, ["logout"], variables);
  assert.match(logout.stdout, /Remote session revoked/);
  assert.equal((await agent.getMe(access_token)).status, 401);
  await assert.rejects(runProgram(EVALGATE_PATH, ["whoami"], { ...variables, EVALGATE_API_KEY: access_token }), {
    stderr: /Credential is invalid or expired/,
  });
});
