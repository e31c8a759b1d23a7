// The tools, resources and prompts that the MCP conformance suite expects a server to have.

import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import {
  completable,
  createRequestStateCodec,
  fromJsonSchema,
  inputRequired,
  McpServer,
  ResourceTemplate,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { buildTextResult, reportProgress, serveMcp } from "./mcp-upstream.ts";

// The suite does not decode media, so any bytes are sufficient.
const MEDIA_BASE64 = Buffer.from("some media").toString("base64");
const IMAGE_CONTENT = { type: "image", mimeType: "image/png", data: MEDIA_BASE64 };
const buildTextContent = (text) => ({ type: "text", text });
const buildResourceContent = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded." },
});
const buildElicitation = (properties) => ({
  message: "Fill this in.",
  requestedSchema: { type: "object", properties },
});
const buildSamplingRequest = (prompt) => ({
  messages: [{ role: "user", content: buildTextContent(prompt) }],
  maxTokens: 100,
});
const NAME_REQUEST = inputRequired.elicit(buildElicitation({ name: { type: "string" } }));
const SAMPLING_REQUEST = inputRequired.createMessage(buildSamplingRequest("Say something."));
const STRING_SCHEMA = { type: "string" };
const CONTACT_SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object", properties: { city: STRING_SCHEMA } } },
  properties: { address: { $ref: "#/$defs/address" }, phone: STRING_SCHEMA, email: STRING_SCHEMA },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { required: ["address"] },
  // biome-ignore lint/suspicious/noThenProperty: it is a keyword of JSON Schema.
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
};
const stateCodec = createRequestStateCodec({ key: randomBytes(32) });

/** Starts the MCP server that the suite tests, and returns it as `serveMcp` does. */
export async function serveConformanceUpstream() {
  const upstream = await serveMcp(() => {
    const server = new McpServer(
      { name: "conformance-upstream", version: "1.0.0" },
      { capabilities: { logging: {}, resources: { subscribe: true } }, requestState: { verify: stateCodec.verify } },
    );
    const registerTool = (name, handler, inputSchema = z.object({})) =>
      server.registerTool(name, { description: name, inputSchema }, (args, context) => handler(context, args));
    addContentTools(registerTool);
    addNotificationTools(registerTool, upstream.notify);
    addServerRequestTools(registerTool);
    addRoundTripTools(registerTool);
    addResources(server);
    addPrompts(server);
    return server;
  });
  return upstream;
}

function addContentTools(registerTool) {
  const registerStaticTool = (name, ...content) => registerTool(name, () => ({ content }));
  registerStaticTool("test_simple_text", buildTextContent("Text."));
  registerStaticTool("test_image_content", IMAGE_CONTENT);
  registerStaticTool("test_audio_content", { type: "audio", mimeType: "audio/wav", data: MEDIA_BASE64 });
  registerStaticTool("test_embedded_resource", buildResourceContent("test://embedded-resource"));
  registerStaticTool(
    "test_multiple_content_types",
    buildTextContent("Text."),
    IMAGE_CONTENT,
    buildResourceContent("test://mixed-content-resource"),
  );
  registerTool("test_error_handling", () => ({ ...buildTextResult("This tool always fails."), isError: true }));
  const region = { type: "string", "x-mcp-header": "Region" };
  const schema = fromJsonSchema({ type: "object", properties: { region }, required: ["region"] });
  registerTool("test_region_header", (_, { region }) => buildTextResult(region), schema);
  registerTool("json_schema_2020_12_tool", () => buildTextResult("Valid."), fromJsonSchema(CONTACT_SCHEMA));
}

function addNotificationTools(registerTool, notify) {
  for (const name of ["test_tool_with_logging", "test_logging_tool"]) {
    registerTool(name, async ({ mcpReq }) => {
      for (const line of ["Started.", "Working.", "Finished."]) await mcpReq.log("info", line);
      return buildTextResult("Logged.");
    });
  }
  registerTool("test_tool_with_progress", async (context) => {
    for (const progress of [0, 50, 100]) await reportProgress(context, progress, 100);
    // The suite's client drops a progress notification that arrives in the same chunk as the result.
    await setTimeout(200);
    return buildTextResult("Done.");
  });
  registerTool("test_reconnection", async ({ http }) => {
    http.closeSSE();
    await setTimeout(200);
    return buildTextResult("Resumed.");
  });
  const registerNotificationTool = (name, sendNotification) =>
    registerTool(name, () => {
      sendNotification();
      return buildTextResult("Announced.");
    });
  registerNotificationTool("test_trigger_tool_change", () => notify.toolsChanged());
  registerNotificationTool("test_trigger_prompt_change", () => notify.promptsChanged());
}

/** Registers tools that send a request to the client, as the 2025 revisions do to obtain input. */
function addServerRequestTools(registerTool) {
  const registerRequestTool = (name, method, params) =>
    registerTool(name, async ({ mcpReq }) => buildTextResult(JSON.stringify(await mcpReq.send({ method, params }))));
  const registerElicitationTool = (name, properties) =>
    registerRequestTool(name, "elicitation/create", buildElicitation(properties));
  registerRequestTool("test_sampling", "sampling/createMessage", buildSamplingRequest("Say something."));
  registerElicitationTool("test_elicitation", { username: { type: "string" }, email: { type: "string" } });
  registerElicitationTool("test_elicitation_sep1034_defaults", {
    name: { type: "string", default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  });
  const buildNumberedNames = (prefix) => [1, 2, 3].map((number) => prefix + number);
  const titledOptions = buildNumberedNames("value").map((value) => ({ const: value, title: value.toUpperCase() }));
  registerElicitationTool("test_elicitation_sep1330_enums", {
    untitledSingle: { type: "string", enum: buildNumberedNames("option") },
    titledSingle: { type: "string", oneOf: titledOptions },
    legacyEnum: { type: "string", enum: buildNumberedNames("opt"), enumNames: buildNumberedNames("Option ") },
    untitledMulti: { type: "array", items: { type: "string", enum: buildNumberedNames("option") } },
    titledMulti: { type: "array", items: { anyOf: titledOptions } },
  });
}

/** Registers tools that return input requests, after which a 2026-07-28 client repeats the call. */
function addRoundTripTools(registerTool) {
  const registerInputRequiredTool = (name, inputRequests) =>
    registerTool(name, async ({ mcpReq }) => {
      const hasAllResponses = Object.keys(inputRequests).every((key) => mcpReq.inputResponses?.[key]);
      if (hasAllResponses) return buildTextResult(`${mcpReq.requestState()}: ${JSON.stringify(mcpReq.inputResponses)}`);
      return inputRequired({ inputRequests, requestState: await stateCodec.mint("state-ok") });
    });
  const client_roots = inputRequired.listRoots();
  const confirm = inputRequired.elicit(buildElicitation({ ok: { type: "boolean" } }));
  registerInputRequiredTool("test_missing_capability", { sample: SAMPLING_REQUEST });
  registerInputRequiredTool("test_streaming_elicitation", { user_name: NAME_REQUEST });
  registerInputRequiredTool("test_input_required_result_elicitation", { user_name: NAME_REQUEST });
  registerInputRequiredTool("test_input_required_result_sampling", { capital_question: SAMPLING_REQUEST });
  registerInputRequiredTool("test_input_required_result_capabilities", { sample: SAMPLING_REQUEST });
  registerInputRequiredTool("test_input_required_result_list_roots", { client_roots });
  registerInputRequiredTool("test_input_required_result_request_state", { confirm });
  registerInputRequiredTool("test_input_required_result_tampered_state", { confirm });
  registerInputRequiredTool("test_input_required_result_multiple_inputs", {
    user_name: NAME_REQUEST,
    greeting: SAMPLING_REQUEST,
    client_roots,
  });
  registerTool("test_input_required_result_multi_round", async ({ mcpReq }) => {
    const step = (mcpReq.requestState() ?? 0) + 1;
    if (step > 2) return buildTextResult("Done.");
    return inputRequired({
      inputRequests: { [`step${step}`]: NAME_REQUEST },
      requestState: await stateCodec.mint(step),
    });
  });
}

function addResources(server) {
  const registerResource = (name, uriOrTemplate, mimeType, getContent) =>
    server.registerResource(name, uriOrTemplate, { description: name, mimeType }, (uri, variables) => ({
      contents: [{ uri: uri.href, mimeType, ...getContent(variables) }],
    }));
  registerResource("text", "test://static-text", "text/plain", () => ({ text: "Text." }));
  registerResource("binary", "test://static-binary", "image/png", () => ({ blob: MEDIA_BASE64 }));
  registerResource("watched", "test://watched-resource", "text/plain", () => ({ text: "Watched." }));
  const template = new ResourceTemplate("test://template/{id}/data", { list: undefined });
  registerResource("template", template, "application/json", ({ id }) => ({ text: JSON.stringify({ id }) }));
  for (const method of ["resources/subscribe", "resources/unsubscribe"]) {
    server.server.setRequestHandler(method, () => ({}));
  }
}

function addPrompts(server) {
  const buildPromptResult = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });
  const registerPrompt = (name, handler, argsSchema) =>
    server.registerPrompt(name, { description: name, argsSchema }, handler);
  registerPrompt("test_simple_prompt", () => buildPromptResult(buildTextContent("A prompt.")));
  registerPrompt("test_prompt_with_image", () => buildPromptResult(IMAGE_CONTENT, buildTextContent("Describe it.")));
  registerPrompt(
    "test_prompt_with_arguments",
    ({ arg1, arg2 }) => buildPromptResult(buildTextContent(`${arg1} and ${arg2}`)),
    z.object({ arg1: completable(z.string(), (prefix) => [`${prefix}ing`]), arg2: z.string() }),
  );
  registerPrompt(
    "test_prompt_with_embedded_resource",
    ({ resourceUri }) => buildPromptResult(buildResourceContent(resourceUri), buildTextContent("Summarize it.")),
    z.object({ resourceUri: z.string() }),
  );
  const user_context = inputRequired.elicit(buildElicitation({ context: { type: "string" } }));
  registerPrompt("test_input_required_result_prompt", ({ mcpReq }) =>
    mcpReq.inputResponses?.user_context
      ? buildPromptResult(buildTextContent("A prompt."))
      : inputRequired({ inputRequests: { user_context } }),
  );
}
