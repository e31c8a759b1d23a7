// On Spin, a client's metadata document is fetched only from a host whose addresses are public.

import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { HOST, startHttpServer } from "./servers.ts";
import { MANIFEST, startSpin } from "./spin.ts";

const [A, AAAA] = [1, 28];
const [SERVFAIL, NXDOMAIN] = [2, 3];
const PUBLIC_IPV4 = [11, 0, 0, 1];
const UNIQUE_LOCAL_IPV6 = [0xfd, ...Array(14).fill(0), 1];

/** Maps the first label of each host name to the mock resolver's records and the expected log text. */
const CASES = {
  loopback: { [A]: [[127, 0, 0, 1]], expected: "the private address 127.0.0.1" },
  mixed: { [A]: [PUBLIC_IPV4, [10, 0, 0, 1]], expected: "the private address 10.0.0.1" },
  ipv6: { [A]: [PUBLIC_IPV4], [AAAA]: [UNIQUE_LOCAL_IPV6], expected: "the private address fd00::1" },
  unknown: { responseCode: NXDOMAIN, expected: "no public address" },
  failing: { [A]: [PUBLIC_IPV4], responseCode: SERVFAIL, expected: "DOORWARD_DNS_RESOLVER failed" },
  // The address check passes, and this test's manifest then denies the request.
  public: { [A]: [PUBLIC_IPV4], expected: "HttpRequestDenied" },
};

async function handleDnsQuery(request, response) {
  const query = await buffer(request);
  const records = CASES[query.toString("ascii", 13, 13 + query[12])];
  const type = query.readUInt16BE(query.length - 4);
  const addresses = records[type] ?? [];
  const header = [0, 0, 0x81, 0x80 | (records.responseCode ?? 0), 0, 1, 0, addresses.length, 0, 0, 0, 0];
  // Each record has a pointer to the question's name, the type, the class IN, a TTL and the address.
  const answers = addresses.flatMap((address) => [0xc0, 12, 0, type, 0, 1, 0, 0, 0, 60, 0, address.length, ...address]);
  response.setHeader("Content-Type", "application/dns-message");
  response.end(Buffer.from([...header, ...query.subarray(12), ...answers]));
}

const skip = HOST !== "spin" && "SKIPPED: Cloudflare's fetch cannot reach a private address";

test("client document is requested only if every address of its host is public", { skip }, async (t) => {
  const resolver = await startHttpServer(handleDnsQuery);
  t.after(resolver.stop);
  // The manifest allows only the mock resolver, so no request can leave the machine.
  const manifest = MANIFEST.replace(/^allowed_outbound_hosts = .*/m, `allowed_outbound_hosts = ["${resolver.origin}"]`);
  const variables = { DOORWARD_LOCAL_SIGN_IN: "true", DOORWARD_DNS_RESOLVER: `${resolver.origin}/dns-query` };
  const { origin, stop } = await startSpin(t, { manifest, variables });
  const browser = await launchChromium();
  t.after(() => browser.close());
  const user = await BrowserUser.create(browser, "ada@example.com");
  await user.signUp(origin, "Acme");

  const getClientId = (label) => `https://${label}.example.com/client.json`;
  for (const label of Object.keys(CASES)) {
    const query = new URLSearchParams({ client_id: getClientId(label), redirect_uri: "http://127.0.0.1/callback" });
    const response = await user.page.goto(`${origin}/oauth/authorize?${query}`);
    assert.equal(response.status(), 400);
    assert.doesNotMatch(await response.text(), /private address/);
  }
  const lines = (await stop()).output.split("\n");
  for (const [label, { expected }] of Object.entries(CASES)) {
    assert.match(lines.find((line) => line.includes(getClientId(label))) ?? "", new RegExp(expected), label);
  }
});
