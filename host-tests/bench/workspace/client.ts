// The deployment and client that the workspace benchmark uses.

import { buildConfig, defineDoorwardWorker, startCluster } from "../host/cluster.ts";
import { buildToolCall, HttpSession } from "../host/http-session.ts";

/** A client for the workspace of one running deployment. */
export type WorkspaceClient = Awaited<ReturnType<typeof startWorkspaceBench>>;

/** Starts the default configuration on workerd with one user and one API key, and returns a client for it. */
export async function startWorkspaceBench() {
  const { origins, stop } = await startCluster({ ours: defineDoorwardWorker(buildConfig()) });
  const session = await HttpSession.createOwner(origins.ours);
  let key = await session.createKey("context:assets");
  return {
    async callTool(name: string, input: object) {
      const { text } = await session.send(buildToolCall("/mcp", key, name, input));
      const result = JSON.parse(text).result?.structuredContent;
      if (!result) throw new Error(`${name} returned ${text}`);
      return result;
    },
    async prepareMerge(reviewUrl: string) {
      const mergeRequest = (await session.loadForm(reviewUrl))({ decision: "merge" });
      return () => session.send(mergeRequest);
    },
    /** Switches to a new API key, because a credential can have at most 100 open change requests. */
    async renewKey() {
      key = await session.createKey("context:assets");
    },
    close: stop,
  };
}
