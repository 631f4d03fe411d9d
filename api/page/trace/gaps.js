// Where a run has no samples, as pairs of seconds.

import { duration } from "../common/format.js";

/** Returns the pauses between the captures of a resumed run, each with its true length in words. */
export function pauses(run) {
  const { captures, pauses_s } = run.sources[0];
  return captures.slice(1).map((next, at) => {
    const { start_s, samples, gaps, period_s } = captures[at];
    const periods = gaps.reduce((sum, [from, to]) => sum + to - from, samples);
    const words = pauses_s[at] === null ? "paused" : `paused for ${duration(pauses_s[at])}`;
    return [start_s + periods * period_s, next.start_s, words];
  });
}

/** The run's own list has gaps too short for a point, but only once it has ended. */
export function gapsOf(run, view) {
  const even = run.sources[0].captures.filter((it) => !it.channels.some((c) => c.type === "time"));
  const listed = even.flatMap(({ gaps, start_s, period_s }) =>
    gaps.map((gap) => gap.map((index) => start_s + index * period_s)),
  );
  return joined([...pauses(run), ...listed, ...emptyPoints(view)]);
}

function emptyPoints(view) {
  return (view?.samples ?? []).flatMap((samples, at) =>
    samples ? [] : [view.edges_s.slice(at, at + 2)],
  );
}

function joined(gaps) {
  const apart = [];
  for (const [fromS, toS, words] of gaps.sort((a, b) => a[0] - b[0])) {
    const last = apart.at(-1);
    if (last && fromS <= last[1]) last.splice(1, 2, Math.max(last[1], toS), last[2] ?? words);
    else if (fromS < toS) apart.push([fromS, toS, words]);
  }
  return apart;
}
