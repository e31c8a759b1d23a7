import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { after, test } from "node:test";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { reserveFreePort } from "./port.ts";
import { startDoorward } from "./servers.ts";
import { grantApiKey, Terminal } from "./terminal.ts";

const browser = await launchChromium();
after(() => browser.close());
const { origin, stop } = await startDoorward();
after(stop);
const agent = new Agent(origin);

test("login saves the token without printing it, and a new login or logout revokes it", async () => {
  const [terminal, user] = [new Terminal(), await BrowserUser.create(browser, "ada@example.com")];
  const firstLogin = await terminal.login(user, origin);
  assert.match(firstLogin.output, /Logged in as ada@example.com, owner of Acme/);
  const previousToken = terminal.getSavedToken(origin);
  const me = await terminal.runCliJson("whoami");
  assert.equal(me.credential.kind, "cli_session");
  assert.deepEqual(me.credential.scopes.toSorted(), ["context:assets", "context:read", "eval:read", "repo:link"]);
  assert.match(await terminal.runCli("keys list", 5), /doorward login --url \S+ --scope \S+,admin:keys/);

  const secondLogin = await terminal.login(user, origin, ["--json", "--scope", "runs:read"]);
  const token = terminal.getSavedToken(origin);
  assert.equal((await agent.getMe(previousToken)).status, 401);
  const whoami = await terminal.runCli("whoami");
  assert.match(whoami, /^Scopes +runs:read$/m);
  const allOutput = firstLogin.output + secondLogin.output + JSON.stringify(me) + whoami;
  assert.ok(!allOutput.includes(previousToken) && !allOutput.includes(token));

  assert.deepEqual(await terminal.runCliJson("logout"), { url: origin, revoked: true });
  assert.equal((await agent.getMe(token)).status, 401);
  await terminal.runCli("whoami", 4);
});

test("denied login saves no token", async () => {
  const terminal = new Terminal();
  const { status, output } = await terminal.login(
    await BrowserUser.create(browser, "bo@example.com"),
    origin,
    [],
    "Deny",
  );
  assert.equal(status, 5, output);
  assert.equal(terminal.getSavedToken(origin), undefined);
  assert.match(await terminal.runCli(`login --url ${origin} --scope nonsense`, 6), /no scope 'nonsense'/);
});

test("admin lists and revokes another credential", async () => {
  const [admin, user] = [new Terminal(), await BrowserUser.create(browser, "cy@example.com")];
  const key = await grantApiKey(user, origin, ["eval:read"]);
  const ci = new Terminal({ DOORWARD_URL: origin, DOORWARD_API_KEY: key });
  const { id } = (await ci.runCliJson("whoami")).credential;
  await ci.runCli(`keys revoke ${id}`, 5);

  await admin.login(user, origin, ["--admin"]);
  const listCredentialKinds = async () => (await admin.runCliJson("keys list")).keys.map(({ kind }) => kind);
  assert.deepEqual(await listCredentialKinds(), ["cli_session", "api_key"]);
  assert.match(await admin.runCli("keys list"), new RegExp(`^${id} +api_key +CI +cy@example.com +default `, "m"));
  await admin.runCli("keys revoke unknown", 6);
  await admin.runCli(`keys revoke ${id}`);
  assert.match(await ci.runCli("whoami", 4), /revoked\. Check DOORWARD_API_KEY/);
  assert.deepEqual(await listCredentialKinds(), ["cli_session"]);
});

const skip = process.platform !== "linux" && "SSL_CERT_FILE selects the root certificates only on Linux";

test("HTTPS trusts only the system's root certificates", { skip }, async (t) => {
  const [port, opensslTerminal] = [await reserveFreePort(), new Terminal()];
  const requestArguments = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
  await opensslTerminal.run("openssl", `${requestArguments} ${extensions}`.split(" "));
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(opensslTerminal.directory, name)));
  const server = createServer({ key, cert }, (_, response) => response.writeHead(401).end()).listen(port, "127.0.0.1");
  t.after(() => server.close());

  const variables = { DOORWARD_URL: `https://127.0.0.1:${port}`, DOORWARD_API_KEY: "key" };
  assert.match(await new Terminal(variables).runCli("whoami", 7), /certificate/);
  const trustingTerminal = new Terminal({ ...variables, SSL_CERT_FILE: join(opensslTerminal.directory, "cert") });
  assert.match(await trustingTerminal.runCli("whoami", 4), /returned 401/);
});
