// Short sequences of writes that a crash can interrupt at any point. Before its first write, each scenario registers a
// check of the state that must remain after a restart.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import {
  buildBearerHeader,
  buildFormRequest,
  buildJsonRequest,
  extractMatch,
  HttpSession,
} from "../bench/host/http-session.ts";

/** The `writes_per_minute` limit that the deployment under test must have. */
export const WRITES_PER_MINUTE = 100;
const WORKSPACE_PATH = "/api/projects/default/workspace";
const CODE_VERIFIER = "v".repeat(43);

/** A mutating request, whose `state` goes from "unsent" to "in doubt" (sent, with no response) to "done". */
class TrackedWrite {
  state = "unsent";

  async send(session, request) {
    this.state = "in doubt";
    const response = await session.send(request);
    this.state = "done";
    return response;
  }

  /**
   * Asserts that every defined value in `effects` agrees with `state`, and returns whether the write is done. The first
   * effect resolves a write that is in doubt to done or unsent.
   */
  assertAtomic(effects) {
    const observedEffects = Object.entries(effects).filter(([, effect]) => effect !== undefined);
    if (this.state === "in doubt") this.state = observedEffects[0][1] ? "done" : "unsent";
    const isDone = this.state === "done";
    assert.deepEqual(
      Object.fromEntries(observedEffects),
      Object.fromEntries(observedEffects.map(([name]) => [name, isDone])),
    );
    return isDone;
  }
}

const createWrites = (count) => Array.from({ length: count }, () => new TrackedWrite());

function createUpsert(title) {
  const content = { title, body: "Text.", owner: "docs", last_updated: "2027-01-01T00:00:00Z", last_updated_by: "ai" };
  return { op: "upsert_asset", asset_type: "knowledge_page", base_version: 0, content };
}

/** The organization, user session and keys that the scenarios share. */
export class TestOrganization {
  /** Maps a minute to the number of writes allowed in it for `budgetKey`, whose organization has no other traffic. */
  allowedCounts = new Map();

  /** Creates the organization, and a second one for the budget scenario, at `origin`. */
  static async create(origin) {
    const [owner, budgetOwner] = await Promise.all([HttpSession.createOwner(origin), HttpSession.createOwner(origin)]);
    const [authorKey, budgetKey] = await Promise.all([
      owner.createKey("context:assets"),
      budgetOwner.createKey("context:assets"),
    ]);
    const consentFields = { decision: "approve", organization: owner.consolePath.replace("/console/", "") };
    return Object.assign(new TestOrganization(), { owner, authorKey, budgetKey, consentFields });
  }

  /** Returns a predicate that tests whether the audit log has `event` for `name`. It fails on a duplicate event. */
  async loadAuditLog() {
    const { text } = await this.owner.send(this.owner.buildPageRequest(`${this.owner.consolePath}/audit.jsonl`));
    const events = text.trim().split("\n").map(JSON.parse);
    return (event, name) => {
      const matches = events.filter((entry) => entry.event === event && [entry.name, entry.person].includes(name));
      assert.ok(matches.length <= 1, `${event} is in the audit log ${matches.length} times`);
      return matches.length === 1;
    };
  }

  /** Returns whether `token` is valid and whether it is stored, or undefined if no token was received. */
  async getTokenStatus(token) {
    if (!token) return undefined;
    const { status, text } = await this.owner.sendUnchecked({ path: "/api/me", headers: buildBearerHeader(token) });
    assert.ok([200, 401].includes(status), text);
    return { isValid: status === 200, isStored: status === 200 || /revoked/.test(text) };
  }

  /** Returns whether the budget allows another write. The write targets a missing asset, so it stores nothing else. */
  async tryConsumeBudget() {
    const startMinute = getCurrentMinute();
    const change = {
      title: "Absent",
      operations: [{ ...createUpsert("Absent"), asset_id: "absent", base_version: 1 }],
    };
    const { status, text } = await this.owner.sendUnchecked(
      buildJsonRequest(`${WORKSPACE_PATH}/changes`, change, buildBearerHeader(this.budgetKey)),
    );
    assert.ok([404, 429].includes(status), text);
    if (status === 404 && getCurrentMinute() === startMinute) {
      this.allowedCounts.set(startMinute, (this.allowedCounts.get(startMinute) ?? 0) + 1);
    }
    return status === 404;
  }
}

/** Returns the number of whole minutes since the Unix epoch, which identifies the current budget window. */
export const getCurrentMinute = () => Math.floor(Date.now() / 60_000);

async function runApiKeyScenario(organization, runsToCompletion, registerCheck) {
  const [{ owner }, name, [creation, revocation]] = [organization, randomUUID(), createWrites(2)];
  let token = "";
  registerCheck(async (hasAuditEvent) => {
    const tokenStatus = await organization.getTokenStatus(token);
    const isListed = (await owner.fetchAllPages(`${owner.consolePath}/keys`)).includes(name);
    const isRevoked = revocation.assertAtomic({
      isLogged: hasAuditEvent("credential.revoked", name),
      isRejected: tokenStatus && !tokenStatus.isValid,
    });
    creation.assertAtomic({
      isLogged: hasAuditEvent("credential.created", name),
      isListed: isListed || isRevoked,
      isStored: tokenStatus?.isStored,
    });
  });
  const buildKeyRequest = await owner.loadForm(`${owner.consolePath}/keys/new`);
  const keyFields = { name, project: "default", "scopes[]": "eval:read", days: "1" };
  token = extractMatch((await creation.send(owner, buildKeyRequest(keyFields))).text, /dw_key_[\w-]+/);
  if (runsToCompletion) await revocation.send(owner, buildFormRequest("/oauth/revoke", { token }));
}

async function runHandoffScenario(organization, runsToCompletion, registerCheck) {
  const [{ owner }, name, [approval, redemption]] = [organization, randomUUID(), createWrites(2)];
  const started = JSON.parse(
    (await owner.send(buildJsonRequest("/api/agent-setup/start", { client_name: name }))).text,
  );
  const pollRequest = buildJsonRequest("/api/agent-setup/poll", { device_code: started.device_code });
  const expiry = Date.now() + (started.expires_in - 30) * 1000;
  let token = "";
  registerCheck(async () => {
    if (Date.now() < expiry) {
      const { status, text } = await owner.sendUnchecked(pollRequest);
      assert.ok([200, 202, 409, 429].includes(status), text);
      approval.assertAtomic({ isDecided: [200, 409].includes(status) });
      redemption.assertAtomic({ isConsumed: status === 409 });
      if (status === 200) [token, redemption.state] = [JSON.parse(text).api_key, "done"];
    }
    // A redemption spans two partitions, so it is complete only after the agent has polled again.
    const hasAuditEvent = await organization.loadAuditLog();
    redemption.assertAtomic({
      isLogged: hasAuditEvent("credential.picked_up", name),
      isValid: (await organization.getTokenStatus(token))?.isValid,
    });
  });
  const buildConsentRequest = await owner.loadForm(
    buildFormRequest("/agent/setup", { user_code: started.user_code }, { Cookie: owner.cookie }),
  );
  await approval.send(owner, buildConsentRequest(organization.consentFields));
  if (runsToCompletion) {
    token = JSON.parse((await redemption.send(owner, { ...pollRequest, status: 200 })).text).api_key;
  }
}

async function runCodeGrantScenario(organization, runsToCompletion, registerCheck) {
  const [{ owner }, name, [approval, redemption, replay]] = [organization, randomUUID(), createWrites(3)];
  const redirect_uri = "http://127.0.0.1:1/callback";
  const registration = buildJsonRequest("/oauth/register", { client_name: name, redirect_uris: [redirect_uri] });
  const client = { client_id: JSON.parse((await owner.send(registration)).text).client_id, redirect_uri };
  const code_challenge = createHash("sha256").update(CODE_VERIFIER).digest("base64url");
  const query = { ...client, response_type: "code", code_challenge, code_challenge_method: "S256" };
  const authorizePath = `/oauth/authorize?${new URLSearchParams(query)}`;
  const expiry = Date.now() + 270_000;
  let [tokenRequest, token] = [];
  registerCheck(async (hasAuditEvent) => {
    await owner.send(owner.buildPageRequest(authorizePath));
    const tokenStatus = await organization.getTokenStatus(token);
    approval.assertAtomic({ isLogged: hasAuditEvent("credential.approved", name) });
    const isRedeemed = redemption.assertAtomic({
      isLogged: hasAuditEvent("credential.picked_up", name),
      isStored: tokenStatus?.isStored,
    });
    const isReplayed = replay.assertAtomic({
      isLogged: hasAuditEvent("credential.revoked", name),
      isRejected: tokenStatus && !tokenStatus.isValid,
    });
    if (!tokenRequest || isReplayed || Date.now() > expiry) return;
    if (isRedeemed) await replay.send(owner, { ...tokenRequest, status: 400 });
    else token = JSON.parse((await redemption.send(owner, tokenRequest)).text).access_token;
  });
  const { headers } = await approval.send(owner, (await owner.loadForm(authorizePath))(organization.consentFields));
  const code = new URL(headers.location).searchParams.get("code");
  tokenRequest = buildFormRequest("/oauth/token", {
    ...client,
    grant_type: "authorization_code",
    code,
    code_verifier: CODE_VERIFIER,
  });
  if (runsToCompletion) token = JSON.parse((await redemption.send(owner, tokenRequest)).text).access_token;
}

async function runMembershipScenario(organization, runsToCompletion, registerCheck) {
  const [{ owner }, email, [invitation, acceptance, removal]] = [
    organization,
    `${randomUUID()}@example.com`,
    createWrites(3),
  ];
  const member = Object.assign(await new HttpSession(owner.origin).signIn(email), { consolePath: owner.consolePath });
  let token = "";
  registerCheck(async (hasAuditEvent) => {
    const canOpenPage = async (path) => (await member.sendUnchecked(member.buildPageRequest(path))).status === 200;
    const [isMember, tokenStatus] = [await canOpenPage(owner.consolePath), await organization.getTokenStatus(token)];
    const isRemoved = removal.assertAtomic({
      isLogged: hasAuditEvent("member.removed", email),
      isRejected: tokenStatus && !tokenStatus.isValid,
    });
    const hasJoined = acceptance.assertAtomic({
      isLogged: hasAuditEvent("member.joined", email),
      isMember: isMember !== isRemoved,
    });
    const isInvited = (await owner.fetchAllPages(`${owner.consolePath}/invitations`)).includes(email);
    invitation.assertAtomic({ isLogged: hasAuditEvent("member.invited", email), isInvited: isInvited !== hasJoined });
    assert.ok(await canOpenPage("/console/account"), "the member's session did not survive the restart");
  });
  await invitation.send(owner, (await owner.loadForm(`${owner.consolePath}/invitations`))({ email, role: "admin" }));
  await acceptance.send(member, (await member.loadForm(`${owner.consolePath}/join`))({ decision: "accept" }));
  token = await member.createKey();
  const { user } = JSON.parse((await owner.send({ path: "/api/me", headers: buildBearerHeader(token) })).text);
  if (runsToCompletion) {
    await removal.send(owner, (await owner.loadForm(`${owner.consolePath}/members/${user.id}/remove`))());
  }
}

async function runChangeRequestScenario(organization, runsToCompletion, registerCheck) {
  const [{ owner }, title, [staging, merge]] = [organization, randomUUID().replaceAll("-", ""), createWrites(2)];
  const ids = [0, 1, 2].map((index) => `${title}-${index}`);
  const requestWorkspace = (path) =>
    owner.sendUnchecked({ path: WORKSPACE_PATH + path, headers: buildBearerHeader(organization.authorKey) });
  const getWorkspaceJson = async (path) => JSON.parse((await requestWorkspace(path)).text);
  registerCheck(async () => {
    const changeRequest = (await getWorkspaceJson("/changes?limit=200")).changes.find((entry) => entry.title === title);
    const drafts =
      changeRequest?.state === "open"
        ? (await getWorkspaceJson(`/changes?change=${changeRequest.change}`)).assets
        : undefined;
    staging.assertAtomic({
      isListed: changeRequest?.asset_count === ids.length,
      hasDrafts: drafts && drafts.length === ids.length,
    });
    const pages = await Promise.all(
      ids.map(async (id) => [id, (await requestWorkspace(`/assets/${id}`)).status === 200]),
    );
    const { results } = await getWorkspaceJson(`/search?query=${title}`);
    const hits = ids.map((id) => [`hit for ${id}`, results.some((hit) => hit.asset_id === id)]);
    merge.assertAtomic({ isMerged: changeRequest?.state === "merged", ...Object.fromEntries([...pages, ...hits]) });
  });
  const operations = ids.map((asset_id) => ({ ...createUpsert(title), asset_id }));
  const { text } = await staging.send(
    owner,
    buildJsonRequest(`${WORKSPACE_PATH}/changes`, { title, operations }, buildBearerHeader(organization.authorKey)),
  );
  if (runsToCompletion) {
    await merge.send(owner, (await owner.loadForm(JSON.parse(text).review_url))({ decision: "merge" }));
  }
}

async function runBudgetScenario(organization, _, registerCheck) {
  registerCheck(async () => {
    const currentMinute = getCurrentMinute();
    if (!organization.allowedCounts.has(currentMinute)) return;
    while (getCurrentMinute() === currentMinute && (await organization.tryConsumeBudget())) {
      assert.ok(
        organization.allowedCounts.get(currentMinute) <= WRITES_PER_MINUTE,
        "more writes were allowed than WRITES_PER_MINUTE",
      );
    }
  });
  for (let index = 0; index < 5; index++) await organization.tryConsumeBudget();
}

/**
 * The scenarios by name. Each takes a `TestOrganization`, whether to perform its last write, and a function that
 * registers its check.
 */
export const CRASH_SCENARIOS = {
  apiKey: runApiKeyScenario,
  handoff: runHandoffScenario,
  codeGrant: runCodeGrantScenario,
  membership: runMembershipScenario,
  changeRequest: runChangeRequestScenario,
  budget: runBudgetScenario,
};
