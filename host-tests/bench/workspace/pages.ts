// Builds pages of natural text from the Markdown files and doc comments in node_modules.

import { createHash } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PAGE_CHARS = 600;

/** The content of a knowledge page. */
export interface Page {
  title: string;
  body: string;
}

/**
 * Returns `count` pages in a deterministic, shuffled order, so that any slice is a uniform sample. No paragraph
 * repeats.
 */
export function loadSamplePages(root: string, count: number): Page[] {
  const seen = new Set<string>();
  const bodies: string[] = [];
  let body = "";
  for (const paragraph of readParagraphs(join(root, "node_modules"))) {
    if (seen.has(paragraph)) continue;
    seen.add(paragraph);
    body += `${paragraph}\n\n`;
    if (body.length < PAGE_CHARS) continue;
    bodies.push(body.slice(0, 20_000).toWellFormed());
    body = "";
  }
  if (bodies.length < count) {
    throw new Error(`node_modules has text for only ${bodies.length} pages, but ${count} are required`);
  }
  const hashedBodies = bodies.map((body) => ({ body, key: createHash("sha256").update(body).digest("hex") }));
  const sample = hashedBodies.toSorted((a, b) => (a.key < b.key ? -1 : 1)).slice(0, count);
  return sample.map(({ body }) => ({
    title: splitWords(body).slice(0, 5).join(" ").slice(0, 200) || "Untitled",
    body,
  }));
}

/** Returns the words of `text` in lower case. */
export function splitWords(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
}

function* readParagraphs(directory: string): Generator<string> {
  const entries = globSync("**/*.{md,d.ts,js}", { cwd: directory, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  for (const file of files.toSorted()) {
    const text = readFileSync(file, "utf8");
    const extractComments = () =>
      (text.match(/^\s*\/\*\*.*?\*\//gms) ?? []).map((comment) => comment.replace(/^\s*\/?\*+\/?|\*\/$/gm, ""));
    for (const passage of file.endsWith(".md") ? [text] : extractComments()) {
      yield* passage
        .split(/\n\s*\n/)
        .map((paragraph) => paragraph.trim())
        .filter(Boolean);
    }
  }
}
