// Generates HTTP load on raw sockets, because Node's HTTP client is slower than the servers under test.

import { connect } from "node:net";
import { type HttpRequest, MCP_ERROR_PATTERN } from "./http-session.ts";

const CONNECTION_COUNT = 16;

/** Sends `count` requests, cycling through `templates`. Rejects at the first unexpected status or MCP error. */
export async function generateLoad(origin: string, templates: HttpRequest[], count: number): Promise<void> {
  const { host, hostname, port } = new URL(origin);
  const requests = templates.map(({ path, headers, body, status = 200 }) => {
    const allHeaders = {
      Host: host,
      "User-Agent": "bench",
      Accept: "*/*",
      ...headers,
      ...(body && { "Content-Length": Buffer.byteLength(body) }),
    };
    const headerLines = Object.entries(allHeaders).map(([name, value]) => `${name}: ${value}\r\n`);
    return {
      bytes: Buffer.from(`${body ? "POST" : "GET"} ${path} HTTP/1.1\r\n${headerLines.join("")}\r\n${body ?? ""}`),
      status,
    };
  });
  let sentCount = 0;
  const runConnection = () =>
    new Promise<void>((resolve, reject) => {
      const socket = connect({ host: hostname, port: Number(port), noDelay: true }).setEncoding("latin1");
      let [received, expected] = ["", ""];
      const sendNextRequest = (): void => {
        const request = requests[sentCount % requests.length];
        if (sentCount++ >= count || !request) return void socket.end(resolve);
        [received, expected] = ["", `HTTP/1.1 ${request.status} `];
        socket.write(request.bytes);
      };
      socket.on("connect", sendNextRequest).on("error", reject);
      socket.on("close", () => reject(new Error(`${origin} closed the connection`)));
      socket.on("data", (chunk: string) => {
        received += chunk;
        if (!isCompleteResponse(received)) return;
        if (received.startsWith(expected) && !MCP_ERROR_PATTERN.test(received)) sendNextRequest();
        else socket.destroy(new Error(`${origin} returned ${received.slice(0, 900)}`));
      });
    });
  await Promise.all(Array.from({ length: CONNECTION_COUNT }, runConnection));
}

function isCompleteResponse(response: string): boolean {
  const headerEnd = response.indexOf("\r\n\r\n");
  const length = /^content-length: (\d+)/im.exec(response.slice(0, headerEnd))?.[1];
  return (
    headerEnd >= 0 && (length ? response.length >= headerEnd + 4 + Number(length) : response.endsWith("\r\n0\r\n\r\n"))
  );
}
