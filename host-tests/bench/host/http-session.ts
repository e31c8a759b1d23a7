// An HTTP client that acts as one user's browser and agents, without running a browser.

import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

/** A request to send. `method` defaults to POST if there is a `body`, and otherwise to GET. */
export interface HttpRequest {
  path: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** The expected status. If it is omitted, any status below 400 is accepted. */
  status?: number;
}

/** A response whose body has been read into `text`. */
export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** Form fields or headers, by name. */
export type Fields = Record<string, string>;

// workerd closes a connection after five idle seconds, so the shorter `timeout` avoids a race with a new request.
// `maxSockets` prevents a slow server from being flooded with new connections.
const agent = new Agent({ keepAlive: true, timeout: 2000, maxSockets: 128 });

/** Matches the MCP errors that are returned with status 200. */
export const MCP_ERROR_PATTERN = /"id":1,"error"|"isError":true|"text":"Rate limited/;

/** Returns the `Authorization` header for `token`. */
export const buildBearerHeader = (token: string) => ({ Authorization: `Bearer ${token}` });

/** Returns a POST request with `body` encoded as JSON. */
export function buildJsonRequest(path: string, body: unknown, headers: Fields = {}): HttpRequest {
  return { path, headers: { ...headers, "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

/** Returns a POST request with `fields` form-encoded. */
export function buildFormRequest(path: string, fields: Fields, headers: Fields = {}): HttpRequest {
  const body = new URLSearchParams(fields).toString();
  return { path, headers: { ...headers, "Content-Type": "application/x-www-form-urlencoded" }, body };
}

/** Returns an MCP `tools/call` request for the tool `name` at the door `path`. */
export function buildToolCall(path: string, token: string, name: string, input: object = {}): HttpRequest {
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } };
  return buildJsonRequest(path, message, {
    ...buildBearerHeader(token),
    Accept: "application/json, text/event-stream",
  });
}

/** Returns the first capture group of `pattern` in `text`, or the whole match. Throws if there is no match. */
export function extractMatch(text: string, pattern: RegExp): string {
  const match = text.match(pattern);
  if (!match) throw new Error(`${pattern} does not match: ${text.slice(-500)}`);
  return match[1] ?? match[0];
}

/** One user's session with the deployment at `origin`. */
export class HttpSession {
  readonly origin: string;
  /** The session cookie as `name=value`, or an empty string before sign-in. */
  cookie = "";
  /** The console path of the user's organization, or an empty string if there is none. */
  consolePath = "";

  constructor(origin: string) {
    this.origin = origin;
  }

  /** Sends a request, and returns the response without checking its status. */
  async sendUnchecked({ path, method, headers, body }: HttpRequest): Promise<HttpResponse> {
    const options = { agent, method: method ?? (body === undefined ? "GET" : "POST"), headers };
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(new URL(path, this.origin), options, resolve).on("error", reject).end(body),
    );
    return { status: response.statusCode ?? 0, headers: response.headers, text: await text(response) };
  }

  /** Sends `httpRequest`, and throws if the response does not have the expected status. */
  async send(httpRequest: HttpRequest): Promise<HttpResponse> {
    const response = await this.sendUnchecked(httpRequest);
    if (httpRequest.status ? response.status !== httpRequest.status : response.status >= 400) {
      throw new Error(`${httpRequest.path} returned ${response.status}: ${response.text.slice(-500)}`);
    }
    return response;
  }

  /** Returns a GET request for `path` that has the session cookie and expects status 200. */
  buildPageRequest(path: string): HttpRequest {
    return { path, headers: { Cookie: this.cookie }, status: 200 };
  }

  /** Follows the `rel="next"` links from `path`, and returns the concatenated HTML of all pages. */
  async fetchAllPages(path: string): Promise<string> {
    const html = (await this.send(this.buildPageRequest(path))).text;
    const link = html.match(/<a [^>]*rel="next"[^>]*>/)?.[0];
    return link ? html + (await this.fetchAllPages(extractMatch(link, /href="(.*?)"/).replaceAll("&amp;", "&"))) : html;
  }

  /**
   * Fetches `page`, and returns a function that builds a submission of the first POST form whose URL contains `action`.
   * The submission includes the form's hidden fields.
   */
  async loadForm(page: string | HttpRequest, action = ""): Promise<(fields?: Fields) => HttpRequest> {
    const html = (await this.send(typeof page === "string" ? this.buildPageRequest(page) : page)).text;
    const forms = html.split("<form").filter((part) => /^[^>]*method="post"/.test(part));
    const [formHtml = ""] = (forms.find((part) => extractMatch(part, /action="(.*?)"/).includes(action)) ?? "").split(
      "</form>",
    );
    const hiddenFields = [...formHtml.matchAll(/type="hidden" name="(\w+)" value="(.*?)"/g)].map(
      ([, ...field]) => field,
    );
    const path = extractMatch(formHtml, /action="(.*?)"/).replaceAll("&amp;", "&");
    return (fields = {}) =>
      buildFormRequest(path, { ...Object.fromEntries(hiddenFields), ...fields }, { Cookie: this.cookie });
  }

  /** Submits the form that `loadForm` selects, with `fields`. */
  async submitForm(page: string | HttpRequest, fields: Fields = {}, action = ""): Promise<HttpResponse> {
    return this.send((await this.loadForm(page, action))(fields));
  }

  /** Signs in as `email` through local sign-in, and stores the session cookie. */
  async signIn(email: string): Promise<this> {
    const { headers } = await this.send(buildFormRequest("/auth/sign-in", { email }));
    this.cookie = extractMatch(headers["set-cookie"]?.[0] ?? "", /^[^;]+/);
    return this;
  }

  /** Returns the session of a new user who owns a new organization. */
  static async createOwner(origin: string): Promise<HttpSession> {
    const session = await new HttpSession(origin).signIn(`${crypto.randomUUID()}@example.com`);
    await session.submitForm("/console/organizations/new", { name: "Acme" });
    const consolePage = await session.send(session.buildPageRequest("/console"));
    session.consolePath = `/console/${extractMatch(consolePage.text, /org_\w+/)}`;
    return session;
  }

  /** Invites a new user with `role`, accepts the invitation, and returns that user's session. */
  async addMember(role: string): Promise<HttpSession> {
    const email = `${crypto.randomUUID()}@example.com`;
    await this.submitForm(`${this.consolePath}/invitations`, { email, role });
    const session = Object.assign(await new HttpSession(this.origin).signIn(email), { consolePath: this.consolePath });
    await session.submitForm(`${this.consolePath}/join`, { decision: "accept" });
    return session;
  }

  /** Returns a function that creates an API key with the given scopes on each call. */
  async createKeyFactory(scope = "eval:read", ...moreScopes: string[]): Promise<() => Promise<string>> {
    const buildKeyRequest = await this.loadForm(`${this.consolePath}/keys/new`);
    const keyFields = { name: "Benchmark", project: "default", "scopes[]": scope, days: "1" };
    const moreFields = moreScopes.map((name) => `&${new URLSearchParams({ "scopes[]": name })}`).join("");
    return async () => {
      const httpRequest = buildKeyRequest({ ...keyFields, form_id: crypto.randomUUID() });
      return extractMatch(
        (await this.send({ ...httpRequest, body: httpRequest.body + moreFields })).text,
        /dw_key_[\w-]+/,
      );
    };
  }

  /** Creates one API key with `scope`, and returns its token. */
  async createKey(scope?: string): Promise<string> {
    return (await this.createKeyFactory(scope))();
  }
}

/** Runs `job` `count` times with at most `concurrency` in progress, and returns the results in index order. */
export async function runConcurrently<T>(
  count: number,
  concurrency: number,
  job: (index: number) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  let nextIndex = 0;
  const runWorker = async (): Promise<void> => {
    for (let index = nextIndex++; index < count; index = nextIndex++) results[index] = await job(index);
  };
  await Promise.all(Array.from({ length: concurrency }, runWorker));
  return results;
}
