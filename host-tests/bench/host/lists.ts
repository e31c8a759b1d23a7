// Measures the CPU time of a full page of each console list with 10,000 records and with 100.

import { sampleInterleaved } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { buildConfig, defineDoorwardWorker, startCluster } from "./cluster.ts";
import { HttpSession, runConcurrently } from "./http-session.ts";

const LIST_PATHS = [
  "/members",
  "/invitations",
  "/keys",
  "/keys?project=default",
  "/audit",
  "/audit?event=member.joined",
];
const REQUEST_COUNT = 50;

async function populateOrganization(origin: string, recordCount: number): Promise<HttpSession> {
  const session = await HttpSession.createOwner(origin);
  const [createKey, buildInviteRequest] = [
    await session.createKeyFactory(),
    await session.loadForm(`${session.consolePath}/invitations`),
  ];
  await runConcurrently(recordCount, 8, async (index) => {
    await Promise.all([
      createKey(),
      session.send(buildInviteRequest({ email: `guest${index}@example.com`, role: "viewer" })),
    ]);
    const email = `member${index}@example.com`;
    await session.send(buildInviteRequest({ email, role: "viewer" }));
    await (await new HttpSession(origin).signIn(email)).submitForm(`${session.consolePath}/join`, {
      decision: "accept",
    });
  });
  return session;
}

/** Returns a row for each of `LIST_PATHS`. */
export async function measureConsoleLists(): Promise<Row[]> {
  const { origins, process, stop } = await startCluster({ ours: defineDoorwardWorker(buildConfig()) });
  try {
    const [small, large] = [
      await populateOrganization(origins.ours, 100),
      await populateOrganization(origins.ours, 10_000),
    ];
    const rows: Row[] = [];
    for (const listPath of LIST_PATHS) {
      const fetchFullPage = async (session: HttpSession) => {
        const { text } = await session.send(session.buildPageRequest(session.consolePath + listPath));
        if (!text.includes('rel="next"')) {
          throw new Error(`${listPath} has no next page, so its first page is not full`);
        }
      };
      const createSampler = (session: HttpSession) => () =>
        process.measureCpuPerOperation(REQUEST_COUNT, () =>
          runConcurrently(REQUEST_COUNT, 1, () => fetchFullPage(session)),
        );
      const cpu = await sampleInterleaved(9, { small: createSampler(small), large: createSampler(large) });
      rows.push(
        createRow(`${listPath} with 10,000 records, µs of CPU (with 100)`, cpu.large, cpu.small, { ratio: 0.5 }),
      );
    }
    return rows;
  } finally {
    await stop();
  }
}
