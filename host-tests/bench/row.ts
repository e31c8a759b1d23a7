// The format of the benchmark report.

/** One measurement. `./dev bench --json` prints these fields. */
export interface Row {
  /** The measured quantity, its unit and, in parentheses, what it is compared with. Lower values are better. */
  name: string;
  ours: number;
  peer: number;
  /** The quotient `peer / ours`. */
  ratio: number;
  /** The target as text. Both this and `met` are null in an informational row. */
  target: string | null;
  met: boolean | null;
}

/** A minimum for `peer / ours`, or a maximum for `ours`. */
export type Target = { ratio: number } | { max: number };

/** Returns a row with its figures rounded to four significant digits, and whether `target` is met. */
export function createRow(name: string, ours: number, peer: number, target?: Target): Row {
  const roundFigure = (figure: number) => Number(figure.toPrecision(4));
  const figures = { name, ours: roundFigure(ours), peer: roundFigure(peer), ratio: roundFigure(peer / ours) };
  if (!target) return { ...figures, target: null, met: null };
  return "ratio" in target
    ? { ...figures, target: `ratio >= ${target.ratio}`, met: peer / ours >= target.ratio }
    : { ...figures, target: `ours <= ${target.max}`, met: ours <= target.max };
}
