// Measures the workspace tools with 10,000 pages and with 1,000.

import { resolve } from "node:path";
import { computeMedian } from "../rounds.ts";
import { createRow, type Row, type Target } from "../row.ts";
import { startWorkspaceBench, type WorkspaceClient } from "./client.ts";
import { loadSamplePages, type Page, splitWords } from "./pages.ts";

const ROOT = resolve(import.meta.dirname, "../../..");
const [SMALL_PAGE_COUNT, LARGE_PAGE_COUNT] = [1000, 10_000];
const PAGES_PER_CHANGE = 500;
const [WARM_UP_ROUND_COUNT, ROUND_COUNT] = [50, 301];
const MAX_DOUBLE_COST: Target = { ratio: 0.5 };

/** Performs the untimed setup, and returns the operation to time. */
type PrepareOperation = (client: WorkspaceClient, round: number) => Promise<() => Promise<unknown>>;

/** Returns a row for each workspace operation. */
export async function measureWorkspaceGrowth(): Promise<Row[]> {
  const pages = loadSamplePages(ROOT, LARGE_PAGE_COUNT + WARM_UP_ROUND_COUNT + ROUND_COUNT);
  const rareWords = findRareWords(pages);
  const createSearchCase =
    (getQuery: (round: number) => unknown): PrepareOperation =>
    async (client, round) =>
    async () => {
      const { results } = await client.callTool("search", { query: getQuery(round) });
      if (!results.length) throw new Error(`the search for "${getQuery(round)}" returned no results`);
    };
  const buildPatch = (round: number) => ({
    op: "patch_asset",
    asset_id: `p${round}`,
    base_version: 1,
    field: "body",
    value: pages[LARGE_PAGE_COUNT + round]?.body,
  });
  const prepareStage: PrepareOperation = async (client, round) => {
    if (round % 50 === 0) await client.renewKey();
    return () => client.callTool("stage", { operations: [buildPatch(round)] });
  };
  const cases: [string, PrepareOperation, Target?][] = [
    ["read", async (client, round) => () => client.callTool("read", { asset_id: `p${round}` }), MAX_DOUBLE_COST],
    ["stage", prepareStage, MAX_DOUBLE_COST],
    ["selective search", createSearchCase((round) => rareWords[round % rareWords.length]), MAX_DOUBLE_COST],
    ["search for common words", createSearchCase(() => "what is the default value of the option")],
    ["merge of one page", (client, round) => stagePages(client, pages, LARGE_PAGE_COUNT + round, 1)],
  ];

  const [small, large] = [await startWorkspaceBench(), await startWorkspaceBench()];
  try {
    const [smallMergeMs, largeMergeMs] = [
      await populateWorkspace(small, pages, SMALL_PAGE_COUNT),
      await populateWorkspace(large, pages, LARGE_PAGE_COUNT),
    ];
    const rows: Row[] = [];
    const formatRowName = (label: string) => `workspace of 10,000 pages: ${label}, ms (1,000 pages)`;
    for (const [label, prepareOperation, target] of cases) {
      const times = new Map([small, large].map((client) => [client, [] as number[]]));
      for (let round = 0; round < WARM_UP_ROUND_COUNT + ROUND_COUNT; round++) {
        for (const client of round % 2 ? [small, large] : [large, small]) {
          times.get(client)?.push(await measureMilliseconds(await prepareOperation(client, round)));
        }
      }
      const getMedianTime = (client: WorkspaceClient) =>
        computeMedian(times.get(client)?.slice(WARM_UP_ROUND_COUNT) ?? []);
      rows.push(createRow(formatRowName(label), getMedianTime(large), getMedianTime(small), target));
    }
    return [
      ...rows,
      createRow(formatRowName(`merge of the last ${PAGES_PER_CHANGE} pages`), largeMergeMs, smallMergeMs),
    ];
  } finally {
    await Promise.all([small.close(), large.close()]);
  }
}

/** Returns the words of the small workspace that occur in at most three pages of the large one. */
function findRareWords(pages: Page[]): string[] {
  const listWordsPerPage = (subset: Page[]) => subset.flatMap(({ body }) => [...new Set(splitWords(body))]);
  const occurrences = Map.groupBy(listWordsPerPage(pages.slice(0, LARGE_PAGE_COUNT)), (word) => word);
  return [...new Set(listWordsPerPage(pages.slice(0, SMALL_PAGE_COUNT)))].filter(
    (word) => /^[a-z]{5,20}$/.test(word) && (occurrences.get(word)?.length ?? 0) <= 3,
  );
}

/** Merges `count` pages into the workspace, and returns the duration of the last merge in milliseconds. */
async function populateWorkspace(client: WorkspaceClient, pages: Page[], count: number): Promise<number> {
  let time = Number.NaN;
  for (let startIndex = 0; startIndex < count; startIndex += PAGES_PER_CHANGE) {
    time = await measureMilliseconds(await stagePages(client, pages, startIndex, PAGES_PER_CHANGE));
  }
  const { total } = await client.callTool("list", {});
  if (total !== count) throw new Error(`the workspace has ${total} pages, expected ${count}`);
  return time;
}

async function stagePages(client: WorkspaceClient, pages: Page[], startIndex: number, count: number) {
  const operations = pages.slice(startIndex, startIndex + count).map((page, index) => ({
    op: "upsert_asset",
    asset_id: `p${startIndex + index}`,
    asset_type: "knowledge_page",
    base_version: 0,
    content: { ...page, owner: "docs", last_updated: "2027-01-01T00:00:00Z", last_updated_by: "human" },
  }));
  return client.prepareMerge((await client.callTool("stage", { operations })).review_url);
}

async function measureMilliseconds(action: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await action();
  return performance.now() - start;
}
