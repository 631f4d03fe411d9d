// Painting each kind of data into its lane. A lane has `top`, `bottom`, and the time scale `x`.

import { linearScale, logScale } from "./scales.js";

const LOG_DECADES = 5;
const DOTS_FROM_PX = 6;

export function powerLane(pen, lane, { view, range, isLog }) {
  const points = (view?.samples ?? [])
    .map((_, at) => at)
    .filter((at) => view.samples[at] && view.edges_s[at + 1] > range[0])
    .filter((at) => view.edges_s[at] < range[1]);
  if (!points.length) return;
  const lows = points.map((at) => view.min_w[at]);
  const highW = Math.max(...points.map((at) => view.max_w[at]), 1e-4);
  const pixels = [lane.bottom, lane.top];
  const lowestPositiveW = Math.min(...lows.filter((watts) => watts > 0), highW);
  const y = isLog
    ? logScale([Math.max(lowestPositiveW, highW / 10 ** LOG_DECADES), highW], pixels)
    : linearScale([Math.min(...lows, 0), highW * 1.06], pixels);
  const watts = (it) => (it && Math.abs(it) < 1 ? `${tidy(it * 1e3)} mW` : `${tidy(it)} W`);
  pen.yAxis(lane, y, 44, watts);
  pen.within(lane, (context) => {
    const [band, mean, dots] = [new Path2D(), new Path2D(), new Path2D()];
    for (const at of points) {
      const [left, right] = [view.edges_s[at], view.edges_s[at + 1]].map(lane.x.px);
      const [top, middle, bottom] = [view.max_w, view.mean_w, view.min_w].map((it) => y.px(it[at]));
      // Whole pixels, so that a spike of one sample is never smoothed away.
      const from = Math.floor(left);
      band.rect(from, top, Math.max(Math.floor(right) - from, 1), bottom - top);
      mean[view.samples[at - 1] ? "lineTo" : "moveTo"](left, middle);
      mean.lineTo(right, middle);
      if (view.samples[at] === 1 && right - left >= DOTS_FROM_PX)
        dots.rect(left - 2, middle - 2, 4, 4);
    }
    context.fillStyle = pen.colour("band");
    context.fill(band);
    context.fillStyle = context.strokeStyle = pen.colour("trace");
    context.lineWidth = 1.25;
    context.stroke(mean);
    context.fill(dots);
  });
}

export function iopsLane(pen, lane, { range, windows }) {
  const steps = windows
    .filter((it) => it.io && it.end_s > range[0] && it.start_s < range[1])
    .flatMap(({ start_s, io: { series } }) =>
      series.read_iops.map((reads, at) => ({
        fromS: start_s + at * series.interval_s,
        toS: start_s + (at + 1) * series.interval_s,
        reads,
        both: reads + series.write_iops[at],
      })),
    )
    .filter((it) => it.toS > range[0] && it.fromS < range[1]);
  const most = steps.reduce((high, it) => Math.max(high, it.both), 1);
  const y = linearScale([0, most * 1.25], [lane.bottom, lane.top]);
  pen.yAxis(lane, y, 24, (it) => (it >= 1000 ? `${tidy(it / 1000)}k` : tidy(it)));
  pen.within(lane, (context) => {
    for (const [key, colour] of [
      ["both", "writes"],
      ["reads", "reads"],
    ]) {
      context.fillStyle = pen.colour(colour);
      for (const step of steps) pen.span(lane, step.fromS, step.toS, y.px(step[key]));
    }
  });
  const keys = [
    ["IOPS", "muted"],
    ["■ reads", "reads"],
    ["■ writes", "writes"],
  ];
  for (const [at, [text, colour]] of keys.entries()) {
    pen.text(text, lane.left + 6 + [0, 36, 92][at], lane.top + 7, colour);
  }
}

/** A point in which the line changed is filled. */
export function lineLane(pen, lane, { lines }, name) {
  const [high, low] = [lane.top + 2, lane.bottom - 2];
  pen.text(name, lane.left - 6, (high + low) / 2, "muted", "right", lane.left - 8);
  pen.within(lane, (context) => {
    const [levels, changes] = [new Path2D(), new Path2D()];
    for (const view of lines) {
      for (const [at, share] of (view.high_share[name] ?? []).entries()) {
        const [left, right] = [view.starts_s[at], view.ends_s[at]].map(lane.x.px);
        if (share > 0 && share < 1) changes.rect(left, high, Math.max(right - left, 1), low - high);
        const follows = at > 0 && left - lane.x.px(view.ends_s[at - 1]) < 1;
        levels[follows ? "lineTo" : "moveTo"](left, share > 0.5 ? high : low);
        levels.lineTo(right, share > 0.5 ? high : low);
      }
    }
    context.fillStyle = context.strokeStyle = pen.colour("reads");
    context.stroke(levels);
    context.fill(changes);
  });
}

function tidy(value) {
  return String(Number(value.toPrecision(6)));
}
