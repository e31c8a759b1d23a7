import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  AgentCard,
  ListTasksRequest,
  SendMessageRequest,
  Task,
  TaskArtifactUpdateEvent,
  TaskState,
  TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { parseLegacyAgentCard } from "@a2a-js/sdk/compat/v0_3/client";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { CurlExamples } from "./curl.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer, UPSTREAM_SECRET } from "./servers.ts";
import { ROOT } from "./subprocess.ts";

const TEST_OPTIONS = { timeout: 60_000 };
const VERSIONS = ["1.0", "0.3"];
const TASK_NOT_FOUND = { name: "TaskNotFoundError" };
const legacyCompat = { enabled: true };
const resumeEvents = new EventEmitter();
const authorizations = new Set();

/** Returns its message in upper case. For the message "wait", the task runs until `resumeEvents` emits its id. */
const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    const resumed = text === "wait" && once(resumeEvents, taskId);
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })));
    await resumed;
    const artifact = { artifactId: "shout", parts: [{ text: text.toUpperCase() }] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })));
    const status = { state: "TASK_STATE_COMPLETED" };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    bus.finished();
  },
  cancelTask: () => assert.fail("no cancellation should reach the agent"),
};

async function serveAgent() {
  const app = express();
  const server = await startHttpServer(app);
  const url = `${server.origin}/rpc`;
  const card = AgentCard.fromJSON({
    name: "Shouter",
    description: "Repeats a message in capitals",
    version: "1.0.0",
    supportedInterfaces: VERSIONS.map((protocolVersion) => ({ url, protocolBinding: "JSONRPC", protocolVersion })),
    capabilities: { streaming: true },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [{ id: "shout", name: "Shout", description: "Shouts", tags: ["text"] }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }));
  app.use((request, _response, next) => {
    authorizations.add(request.headers.authorization);
    next();
  });
  app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat }));
  return { ...server, url };
}

const agent = await serveAgent();
after(agent.stop);
const browser = await launchChromium();
after(() => browser.close());
const DOOR_CONFIG = `
[doors."/shouter"]
kind = "a2a"
upstream = "${agent.url}"
secret = "AGENT_UPSTREAM_TOKEN"`;
const doorward = await startDoorward(DEFAULT_CONFIG + DOOR_CONFIG, { AGENT_UPSTREAM_TOKEN: UPSTREAM_SECRET });
after(doorward.stop);
const user = await BrowserUser.create(browser, "ada@example.com");
const token = await user.grantToken(doorward.origin, "agent:read agent:execute");
const otherToken = await user.grantToken(doorward.origin, "agent:read agent:execute");

/** Fetches the agent card under `path` without a credential, and returns a client that uses A2A `version`. */
async function connectClient(path, version, token) {
  const card = await new DefaultAgentCardResolver({ legacyCompat }).resolve(doorward.origin + path);
  const supportedInterfaces = card.supportedInterfaces.filter(({ protocolVersion }) => protocolVersion === version);
  const fetchImpl = (url, init) =>
    fetch(url, { ...init, headers: { ...init.headers, Authorization: `Bearer ${token}` } });
  const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl, legacyCompat })] });
  const client = await factory.createFromAgentCard({ ...card, supportedInterfaces });
  assert.equal(client.protocolVersion, version);
  return client;
}

function buildMessageRequest(part, fields = {}) {
  return SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [part], ...fields },
  });
}

function getTaskOutput(task) {
  assert.equal(task.status.state, TaskState.TASK_STATE_COMPLETED);
  return task.artifacts[0].parts[0].content.value;
}

function listDecisionReasons({ decisions }) {
  return decisions.map(({ allowed, reason }) => [allowed, reason]);
}

test("SDK resolves each door's card with Doorward's URLs and security schemes", async () => {
  const factory = new ClientFactory();
  const card = await (await factory.createFromUrl(`${doorward.origin}/shouter/`)).getAgentCard();
  assert.equal(card.name, "Shouter");
  assert.equal(card.skills[0].id, "shout");
  assert.ok(!JSON.stringify(card).includes(agent.origin));
  const flows = Object.values(card.securitySchemes).map(({ scheme }) => scheme.value.flows?.flow);
  const { authorizationUrl, scopes } = flows.find((flow) => flow?.$case === "authorizationCode").value;
  assert.equal(authorizationUrl, `${doorward.origin}/oauth/authorize`);
  assert.deepEqual(Object.keys(scopes).toSorted(), ["agent:execute", "agent:read"]);

  const defaultCard = await (await factory.createFromUrl(doorward.origin)).getAgentCard();
  assert.equal(defaultCard.supportedInterfaces[0].url, `${doorward.origin}/api/a2a`);
});

test("request without a version returns a card that the SDK parses as 0.3", async () => {
  for (const door of [`${doorward.origin}/api/a2a`, `${doorward.origin}/shouter`]) {
    const card = parseLegacyAgentCard(await (await fetch(`${door}/.well-known/agent-card.json`)).json());
    const [{ url, protocolVersion }] = card.supportedInterfaces;
    assert.equal(url, door);
    assert.match(protocolVersion, /^0\.3/);
    assert.ok(Object.values(card.securitySchemes).some(({ scheme }) => scheme.$case === "oauth2SecurityScheme"));
  }
});

for (const version of VERSIONS) {
  test(`A2A ${version}: policy-eval task is readable only by its credential`, async () => {
    const client = await connectClient("/api/a2a/", version, token);
    const cases = ["member", "viewer"].map((role) => ({ role, scopes: ["eval:write"], scope: "eval:write" }));
    const task = await client.sendMessage(buildMessageRequest({ data: { cases } }));
    assert.deepEqual(listDecisionReasons(getTaskOutput(task)), [
      [true, "allowed"],
      [false, "above_role"],
    ]);
    assert.deepEqual(getTaskOutput(await client.getTask({ id: task.id })), getTaskOutput(task));
    await assert.rejects(
      (await connectClient("/api/a2a/", version, otherToken)).getTask({ id: task.id }),
      TASK_NOT_FOUND,
    );
  });

  test(`A2A ${version}: upstream task is readable only by its credential`, async () => {
    const client = await connectClient("/shouter/", version, token);
    const task = await client.sendMessage(buildMessageRequest({ text: "hello" }));
    assert.equal(getTaskOutput(task), "HELLO");
    assert.equal(getTaskOutput(await client.getTask({ id: task.id })), "HELLO");

    const otherClient = await connectClient("/shouter/", version, otherToken);
    await assert.rejects(otherClient.getTask({ id: task.id }), TASK_NOT_FOUND);
    await assert.rejects(otherClient.cancelTask({ id: task.id }), TASK_NOT_FOUND);
    await assert.rejects(
      otherClient.sendMessage(buildMessageRequest({ text: "more" }, { taskId: task.id })),
      TASK_NOT_FOUND,
    );
    assert.deepEqual([...authorizations], [`Bearer ${UPSTREAM_SECRET}`]);
  });

  test(`A2A ${version}: SDK streams a running task`, TEST_OPTIONS, async () => {
    const client = await connectClient("/shouter/", version, token);
    const stream = client.sendMessageStream(buildMessageRequest({ text: "wait" }));
    const { id } = (await stream.next()).value.payload.value;
    assert.equal((await client.getTask({ id })).status.state, TaskState.TASK_STATE_WORKING);
    const otherClient = await connectClient("/shouter/", version, otherToken);
    await assert.rejects(otherClient.resubscribeTask({ id }).next(), TASK_NOT_FOUND);

    resumeEvents.emit(id);
    const [artifact, status, ...rest] = await Array.fromAsync(stream, ({ payload }) => payload.value);
    assert.equal(artifact.artifact.parts[0].content.value, "WAIT");
    assert.equal(status.status.state, TaskState.TASK_STATE_COMPLETED);
    assert.deepEqual(rest, []);
  });
}

test("task list contains only the caller's tasks", async () => {
  const [client, otherClient] = await Promise.all(
    [token, otherToken].map((clientToken) => connectClient("/shouter/", "1.0", clientToken)),
  );
  await client.sendMessage(buildMessageRequest({ text: "mine" }));
  const { id } = await otherClient.sendMessage(buildMessageRequest({ text: "theirs" }));
  const listed = await otherClient.listTasks(ListTasksRequest.fromJSON({}));
  assert.deepEqual(
    listed.tasks.map((task) => task.id),
    [id],
  );
});

test("curl example in docs/a2a.md succeeds", async () => {
  const page = readFileSync(join(ROOT, "docs/a2a.md"), "utf8");
  const examples = new CurlExamples(page.replaceAll("http://127.0.0.1:8790", doorward.origin), doorward.origin);
  const { body } = await examples.run(/SendMessage/, {}, { TOKEN: token });
  assert.deepEqual(listDecisionReasons(getTaskOutput(Task.fromJSON(body.result.task))), [
    [true, "allowed"],
    [false, "above_role"],
  ]);
  assert.deepEqual([...examples.unexecuted], []);
});
