// Writes a fixture's rows to a host's SQLite files: `load.ts HOST ROWS STATE [FORMAT]`. With FORMAT, each database also
// gets the format marker that a later version would write.

import { createHash, createHmac } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";

type Row = [partition: string, key: string, value: string, expires: number | null];

// This is the schema of format 1. It is deliberately a copy, because the server's schema can change and this one must
// not.
const SCHEMA = `
  CREATE TABLE records (
    cell TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, expires INTEGER, PRIMARY KEY (cell, key)
  ) WITHOUT ROWID;
  CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL`;
/** The Durable Object namespace, which joins the Worker's name and the class name. */
const NAMESPACE = "doorward-Cell";

/** Returns the id that workerd's `idFromName` derives from `name`. */
function computeObjectId(name: string): string {
  const key = createHash("sha256").update(NAMESPACE).digest();
  const computeMac = (data: string | Buffer): Buffer => createHmac("sha256", key).update(data).digest().subarray(0, 16);
  return Buffer.concat([computeMac(name), computeMac(computeMac(name))]).toString("hex");
}

const [host, rowsPath = "", stateDirectory = "", format] = process.argv.slice(2);
const lines = readFileSync(rowsPath, "utf8").trimEnd().split("\n");
const getDatabasePath = ([partition]: Row): string =>
  join(
    stateDirectory,
    host === "spin" ? "spin/sqlite_db.db" : `cloudflare/do/${NAMESPACE}/${computeObjectId(partition)}.sqlite`,
  );

for (const [file, rows] of Map.groupBy(
  lines.map((line): Row => JSON.parse(line)),
  getDatabasePath,
)) {
  mkdirSync(dirname(file), { recursive: true });
  const database = new DatabaseSync(file);
  database.exec(`BEGIN; ${SCHEMA}`);
  const insert = database.prepare("INSERT INTO records VALUES (?, ?, ?, ?)");
  for (const [partition, ...rest] of rows) insert.run(host === "spin" ? partition : "", ...rest);
  if (format) insert.run("database", "format", format, null);
  database.exec("COMMIT");
  database.close();
}
