// A run's tables: segments, limits, results, and what was left out.

import { badge, card, h, table } from "../common/dom.js";
import { dateTime, quantity } from "../common/format.js";
import { gateCard } from "./gate.js";
import { findingLines, segmentCards } from "./segments.js";

export function tableCards(run, figures, viewer, reload) {
  const listed = (title, columns, rows, textColumns = columns.length) =>
    rows.length > 0 && card(title, table(columns, rows, textColumns));
  return [
    gateCard(run),
    run.kind !== "entered" && segmentCards(run, figures, viewer, reload),
    listed(
      "Claims",
      ["where", "claim", "declared", "measured", "outcome", "detail"],
      run.checks
        .filter((it) => it.claim)
        .map((it) => [it.name, it.claim, it.declared, it.measured, badge(it.outcome), it.detail]),
    ),
    listed(
      "Limits",
      ["segment", "figure", "outcome", "detail"],
      run.checks
        .filter((it) => !it.claim)
        .map((it) => [it.name, it.figure, badge(it.outcome), it.detail]),
    ),
    listed(
      "Results",
      ["test", "found"],
      run.results.map((it) => [it.name, [it.text, resultTable(it), findingLines(it)]]),
    ),
    run.segments.filter((it) => it.calibration).map(calibrationCard),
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

function calibrationCard({ calibration }) {
  const bar = (watts) => (watts === null ? "not known" : `±${quantity(watts, "W")}`);
  const rows = Object.entries(calibration).map(([rail, it]) => [
    rail,
    ...[it.entry.read_current, quantity(it.true_a, "A")],
    `${quantity(it.from_a, "A")} to ${quantity(it.to_a, "A")}`,
    ...[it.before_w, it.after_w].map(bar),
  ]);
  const entries = Object.entries(calibration).map(([rail, { entry }]) =>
    h(
      "p",
      {},
      `In the bench file, add this to rails.${rail}.calibration.loads: `,
      h("code", {}, JSON.stringify(entry)),
    ),
  );
  const headings = ["rail", "it reads", "truly", "it corrects", "meter before", "meter after"];
  return card("Calibration", table(headings, rows), entries);
}

function resultTable({ table: [headings, ...rows] }) {
  return rows.length > 0 && table(headings, rows);
}
