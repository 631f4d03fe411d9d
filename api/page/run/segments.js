// A run's segments, in one table for each section of the service's table of figures.

import { badge, button, card, empty, fill, h, table, warnings } from "../common/dom.js";
import { duration, quantity } from "../common/format.js";
import { savedSegmentActions } from "./saved.js";

const OUTCOMES = ["fail", "unusable", "not resolved", "marginal", "pass"];
const ABOUT_BARS = "Each ± is a 95% interval. A ? stands for an error whose size is not known.";
const OTHER_SECTIONS = { io: "I/O", idle: "Idle", drive: "Drive" };

export function segmentCards(run, figures, viewer, reload) {
  const segments = run.segments.filter((it) => !it.superseded);
  if (!segments.length) return card("Segments", empty("No segment has ended."));
  const columnsOf = (section) =>
    figures.filter(
      ({ key, section: its, shown_in }) =>
        its === section && shown_in !== "details" && segments.some((it) => it.figures[key]),
    );
  return [
    card(
      "Segments",
      mainTable(run, segments, columnsOf("power"), viewer, reload),
      h("p", { class: "muted small" }, ABOUT_BARS),
      everyFigure(run, segments, figures),
    ),
    Object.entries(OTHER_SECTIONS).map(([section, title]) => {
      const columns = columnsOf(section);
      const rows = segments
        .filter((it) => columns.some(({ key }) => it.figures[key]))
        .map((it) => [nameOf(it), ...columns.map(({ key }) => cell(run, it, key))]);
      return rows.length > 0 && card(title, table(["segment", ...titlesOf(columns)], rows));
    }),
  ];
}

export function findingLines({ findings }) {
  return warnings(findings.map(({ text, code }) => [text, " ", h("code", {}, code)]));
}

export function peakButton(text, peak, viewer, name) {
  const about = { class: "link", title: "Go to this peak", name: `peak ${name}` };
  return peak ? button(text, () => viewer.goToPeak(peak), about) : "-";
}

function mainTable(run, segments, columns, viewer, reload) {
  const headings = ["segment", "verdict", ...titlesOf(columns), "edges ±"];
  const rows = segments.flatMap((segment) => {
    const { id, start_s, end_s, sync } = segment;
    const outcomes = run.checks.filter((it) => it.segment === id).map((it) => it.outcome);
    const about = { class: "link", name: id, title: `${start_s} to ${end_s} s` };
    const cells = [
      [
        button(nameOf(segment), () => viewer.showRange([start_s, end_s]), about),
        segment.added && savedSegmentActions(run, segment, reload),
      ],
      [badge(OUTCOMES.find((it) => outcomes.includes(it))), badge(segment.idle?.verdict)],
      ...columns.map(({ key }) => cell(run, segment, key, viewer)),
      h("span", { title: sync.method }, duration(sync.uncertainty_s)),
    ];
    const { precision } = segment;
    const reached =
      precision?.reached &&
      `Its scatter was within ±${quantity(precision.asked_w, "W")} after ${duration(precision.spent_s)}.`;
    const notes = (segment.findings.length > 0 || reached) && [
      findingLines(segment),
      reached && h("p", { class: "muted small" }, reached),
    ];
    const below = notes && h("tr", { class: "note" }, h("td", { colspan: headings.length }, notes));
    return below ? [cells, below] : [cells];
  });
  return table(headings, rows, 2);
}

/** Its rows are made when it is first opened, as a long run has thousands. */
function everyFigure(run, segments, figures) {
  const body = h("div");
  const rowsOf = (segment) =>
    figures
      .filter(({ key }) => segment.figures[key])
      .map(({ key, title }) => {
        const found = segment.figures[key];
        const about = [largestPart(found), remark(run, segment, key)];
        return [nameOf(segment), title, h("code", {}, key), found.text, ...about];
      });
  const details = h("details", {}, h("summary", {}, "Every figure"), body);
  const headings = ["segment", "figure", "key", "value", "largest error", "note"];
  const show = () => fill(body, table(headings, segments.flatMap(rowsOf), headings.length));
  details.addEventListener("toggle", show, { once: true });
  return details;
}

function cell(run, segment, key, viewer) {
  const found = segment.figures[key];
  if (!found) return "";
  const window = Object.keys(segment.power.peaks).find((it) => key === `peak_${it}`);
  const peak = viewer && !found.withheld && segment.power.peaks[window];
  const content = peak ? peakButton(found.text, peak, viewer, segment.id + window) : found.text;
  return h("span", { "data-figure": key, title: remark(run, segment, key) || null }, content);
}

function largestPart({ parts }) {
  const sizes = Object.entries(parts).map(([cause, size]) => [cause, size ?? Infinity]);
  const [cause, size] = sizes.sort((a, b) => b[1] - a[1])[0] ?? [];
  return size ? `${cause}${size === Infinity ? ", not known" : ""}` : "";
}

function remark(run, segment, key) {
  const spoiling = [...segment.findings, ...run.findings].filter((it) => it.spoils.includes(key));
  const codes = [...new Set(spoiling.map((it) => it.code))];
  return segment.figures[key].withheld ?? (codes.length ? `in doubt: ${codes.join(", ")}` : "");
}

function nameOf({ name, repetition }) {
  return repetition ? `${name} #${repetition}` : name;
}

function titlesOf(columns) {
  return columns.map((it) => it.title);
}
