// The figures of a selected range, and saving it as a segment.

import { api } from "../common/api.js";
import { button, facts, field, fill, h, input, setText, submit, warnings } from "../common/dom.js";
import { count, duration, quantity, runTime } from "../common/format.js";
import { forOperators } from "../common/service.js";
import { action, attempt, inTurn, problemLine } from "../common/tasks.js";
import { askToExport } from "./export.js";
import { nameField, saveSegment } from "./saved.js";
import { peakButton } from "./segments.js";

export class RangePanel {
  problem = problemLine();
  figures = h("div", { class: "stack", role: "status" });
  edges = ["from", "to"].map((name) =>
    input(name, { type: "number", min: 0, step: "any", required: true }),
  );
  refresh = inTurn(() => attempt(this.problem, () => this.fetchFigures()));

  constructor(runId, viewer, signal, onSaved) {
    Object.assign(this, { runId, viewer, signal, onSaved });
    const onsubmit = (event) => {
      event.preventDefault();
      const [startS, endS] = this.edges.map((it) => it.valueAsNumber).sort((a, b) => a - b);
      if (startS < endS) viewer.select([startS, endS]);
      else setText(this.problem, "That range has no length. Put its end after its start.");
    };
    const oninput = () => this.withdraw();
    const [from, to] = this.edges;
    const typed = [
      field("From, s", from),
      field("To, s", to),
      submit("Get figures", { class: false }),
    ];
    this.actions = h("div");
    const forms = h(
      "div",
      { class: "row" },
      h("form", { class: "row", onsubmit, oninput }, typed),
      this.actions,
    );
    this.element = h(
      "section",
      { class: "stack range", "aria-label": "Range" },
      forms,
      this.problem,
      this.figures,
    );
  }

  show(range) {
    this.withdraw();
    this.range = range;
    for (const [at, edge] of this.edges.entries()) edge.value = range ? runTime(range[at]) : "";
    this.refresh();
  }

  /** What is shown must never be of other edges than those in the fields. */
  withdraw() {
    this.range = null;
    fill(this.figures);
    fill(this.actions);
  }

  onNewSamples(afterS) {
    if (this.range?.[1] >= afterS) this.refresh();
  }

  async fetchFigures() {
    const { range, viewer } = this;
    if (!range) return;
    const [start_s, end_s] = range.map(runTime);
    const power = await api(`/runs/${this.runId}/stats`, {
      query: { start_s, end_s },
      signal: this.signal,
    });
    if (range !== this.range) return;
    const { figures, watt_texts } = power;
    const peaks = Object.keys(power.peaks).filter((name) => power.peaks[name]);
    const found = facts([
      ["mean", watt_texts.mean_power],
      ["lowest", watt_texts.min_power],
      ...peaks.map((name) => [
        `peak, ${name.replace("us", "µs")}`,
        peakButton(watt_texts[`peak_${name}`], power.peaks[name], viewer, name),
      ]),
      ["energy", figures.energy.text],
      ["length", `${duration(power.end_s - power.start_s)}, ${count(power.samples)} samples`],
      ...Object.entries(power.rails).map(([name, it]) => [
        name,
        `${quantity(it.mean_v, "V")}, ${quantity(it.mean_a, "A")}`,
      ]),
    ]);
    found.className = "tiles";
    fill(this.figures, found, warnings(power.warnings));
    if (!this.actions.firstChild) fill(this.actions, this.saveForm(start_s, end_s));
  }

  saveForm(start_s, end_s) {
    const onsubmit = action(this.problem, ({ name }) =>
      saveSegment(this.runId, { name, start_s, end_s }, this.onSaved),
    );
    return h(
      "form",
      { class: "row", onsubmit },
      [nameField(), submit("Save as segment")].map(forOperators),
      button("Zoom to range", () => this.viewer.showRange(this.range)),
      button("Export range", () => askToExport(this.viewer.run, { start_s, end_s })),
      button("Clear", () => this.viewer.select(null)),
    );
  }
}
