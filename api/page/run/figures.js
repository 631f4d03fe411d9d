// A run's tables: segments, limits, results, and what was left out.

import { badge, button, card, empty, h, table, warnings } from "../common/dom.js";
import { count, dateTime, duration, number } from "../common/format.js";

const OUTCOMES = ["fail", "unusable", "marginal", "pass"];
const COLUMNS = [
  "segment",
  "verdict",
  "mean W",
  "peak W, sample",
  "peak W, 100 µs",
  "energy J",
  "IOPS",
  "MB/s",
  "kIOPS/W",
  "MB/s/W",
  "mean µs",
  "p99.99 µs",
  "edges ±",
];

export function figureCards(run, viewer) {
  const listed = (title, columns, rows, textColumns = columns.length) =>
    rows.length > 0 && card(title, table(columns, rows, textColumns));
  const segments = run.segments.filter((it) => !it.superseded);
  const rows = segments.flatMap((it) => segmentRows(it, run.checks, viewer));
  return [
    run.kind !== "entered" &&
      card("Segments", rows.length ? table(COLUMNS, rows, 2) : empty("No segment has ended.")),
    listed(
      "Limits",
      ["segment", "outcome", "detail"],
      run.checks.map((it) => [it.name, badge(it.outcome), it.detail]),
    ),
    listed(
      "Results",
      ["test", "found"],
      run.results.map((it) => [it.name, [it.text, warnings(it.warnings)]]),
    ),
    listed(
      "Unsupported",
      ["step", "reason"],
      run.unsupported.map((it) => [it.name, it.reason]),
    ),
    listed(
      "Entered figures",
      ["drive", "test", "date", "unit", "value"],
      run.entered.map((it) => [it.drive, it.test, it.date, it.unit, it.value]),
      4,
    ),
    listed(
      "Log",
      ["time", "event"],
      run.log.map((it) => [dateTime(it.at), it.text]),
    ),
  ];
}

export function peakButton(power, window, viewer, name = window) {
  const peak = power.peaks[window];
  const about = { class: "link", title: "Go to this peak", name: `peak ${name}` };
  return peak ? button(number(peak.mean_w), () => viewer.goToPeak(peak), about) : "-";
}

function segmentRows(segment, checks, viewer) {
  const { id, name, power, io, efficiency, idle } = segment;
  const outcomes = checks.filter((it) => it.segment === id).map((it) => it.outcome);
  const show = () => viewer.showRange([segment.start_s, segment.end_s]);
  const cells = [
    [
      button(name, show, {
        class: "link",
        name: id,
        title: `${segment.start_s} to ${segment.end_s} s`,
      }),
      idle && h("div", { class: "muted" }, `${idle.label}: ${idle.text}`),
    ],
    [badge(OUTCOMES.find((it) => outcomes.includes(it))), badge(idle?.verdict)],
    number(idle ? idle.mean_w : power.mean_w),
    ["sample", "100us"].map((window) => peakButton(power, window, viewer, id + window)),
    number(power.energy_j),
    io ? count(io.iops) : "-",
    [io?.mb_per_s, efficiency?.kiops_per_w, efficiency?.mb_per_s_per_w].map(number),
    [io?.latency_us.mean, io?.latency_us["p99.99"]].map(number),
    h("span", { title: segment.sync.method }, duration(segment.sync.uncertainty_s)),
  ];
  const notes = warnings(segment.warnings);
  const below = notes
    ? [h("tr", { class: "note" }, h("td", { colspan: COLUMNS.length }, notes))]
    : [];
  return [[...cells.slice(0, 2), ...cells.slice(2).flat()], ...below];
}
