// Interleaves measurements, so that comparisons remain valid on a machine whose speed varies.

type Sampler = () => number | Promise<number>;

/** Calls each of `samplers` once per round for `roundCount` rounds, and returns the median of each. */
export async function sampleInterleaved<Name extends string>(
  roundCount: number,
  samplers: Record<Name, Sampler>,
): Promise<Record<Name, number>> {
  const entries = Object.entries<Sampler>(samplers).map(([name, takeSample]) => ({
    name,
    takeSample,
    samples: [] as number[],
  }));
  for (let round = 0; round < roundCount; round++) {
    // Reversing the order in alternate rounds keeps a sampler from always collecting the same predecessor's garbage.
    for (const { takeSample, samples } of round % 2 ? entries.toReversed() : entries) samples.push(await takeSample());
  }
  const medians = entries.map(({ name, samples }) => [name, computeMedian(samples)]);
  return Object.fromEntries(medians);
}

/** Returns the median of `samples` (the upper one if their count is even), or NaN if there are none. */
export function computeMedian(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}

/** Returns the user and system CPU time that this process has used. */
export function getCpuNanoseconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1000;
}
