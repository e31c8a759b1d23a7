// Wraps Doorward's Worker to count its storage operations. The binding DELAY_MS adds latency to each Durable Object
// call. HALF_WAIT halves the lease wait of a change that reduces access, so that a test can show that the wait is
// needed.

import { env } from "cloudflare:workers";
import doorward, { Cell as RealCell } from "../../../../edge/cloudflare/worker.js";

const counts = { roundTrips: 0, read: 0, written: 0 };

/** Doorward's Durable Object, extended to count round trips and the rows read and written. */
export class Cell extends RealCell {
  constructor(state, bindings) {
    super(state, bindings);
    const { storage } = state;
    const [exec, setAlarm] = [storage.sql.exec.bind(storage.sql), storage.setAlarm.bind(storage)];
    storage.sql.exec = (...statement) => {
      const cursor = exec(...statement);
      const rows = cursor.raw().toArray();
      counts.read += cursor.rowsRead;
      counts.written += cursor.rowsWritten;
      return { raw: () => ({ toArray: () => rows }) };
    };
    storage.setAlarm = (scheduledTime) => {
      counts.written++;
      return setAlarm(scheduledTime);
    };
  }

  async execute(...parameters) {
    counts.roundTrips++;
    if (env.DELAY_MS) await scheduler.wait(env.DELAY_MS / 2);
    const output = super.execute(...parameters);
    if (env.DELAY_MS) await scheduler.wait(env.DELAY_MS / 2);
    return env.HALF_WAIT ? output.replace(/^\d+/, (waitMs) => waitMs >> 1) : output;
  }

  /** Copies every credential's rows under keys that sort among the originals, and returns the new credential count. */
  duplicateCredentials(multiplier) {
    const copyStatement = `WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
      INSERT INTO records SELECT cell, key || '.' || n, value, expires FROM records, copies
      WHERE substr(key, 1, instr(key, '/')) IN ('credential/', 'shelf/', 'event/', 'mention/')`;
    this.ctx.storage.sql.exec(copyStatement, multiplier - 1);
    return this.ctx.storage.sql
      .exec("SELECT count(*) FROM records WHERE key LIKE 'credential/%'")
      .raw()
      .toArray()[0][0];
  }
}

/** Serves `/counts` and `/multiply`, and forwards every other request to Doorward. */
export default {
  async fetch(request, bindings) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/counts") return Response.json(counts);
    if (pathname !== "/multiply") return doorward.fetch(request, bindings);
    const partition = env.CELLS.getByName(`organization/${searchParams.get("organization")}`);
    return Response.json(await partition.duplicateCredentials(Number(searchParams.get("times"))));
  },
};
