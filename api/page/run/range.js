// The figures of a selected range, and saving it as a segment.

import { api } from "../common/api.js";
import { button, facts, field, fill, h, input, submit, warnings } from "../common/dom.js";
import { count, duration, quantity, runTime } from "../common/format.js";
import { action, attempt, inTurn, problemLine } from "../common/tasks.js";
import { askToExport } from "./export.js";
import { peakButton } from "./figures.js";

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
      viewer.select(this.edges.map((it) => it.valueAsNumber).sort((a, b) => a - b));
    };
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
      h("form", { class: "row", onsubmit }, typed),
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
    this.range = range;
    for (const [at, edge] of this.edges.entries()) edge.value = range ? runTime(range[at]) : "";
    fill(this.figures);
    fill(this.actions);
    this.refresh();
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
    const peaks = Object.keys(power.peaks).filter((name) => power.peaks[name]);
    const found = facts([
      ["mean", quantity(power.mean_w, "W")],
      ["lowest", quantity(power.min_w, "W")],
      ...peaks.map((name) => [
        `peak, ${name.replace("us", "µs")}`,
        [peakButton(power, name, viewer), " W"],
      ]),
      ["energy", quantity(power.energy_j, "J")],
      ["length", `${duration(power.end_s - power.start_s)}, ${count(power.samples)} samples`],
      ...Object.entries(power.rails).map(([name, it]) => [
        name,
        `${quantity(it.mean_v, "V")}, ${quantity(it.mean_a, "A")}`,
      ]),
    ]);
    found.className = "tiles";
    fill(this.figures, found, warnings(power.warnings));
    fill(this.actions, this.saveForm(start_s, end_s));
  }

  saveForm(start_s, end_s) {
    const onsubmit = action(this.problem, async ({ name }) => {
      const query = { window: `${name}=${start_s}:${end_s}` };
      await api(`/runs/${this.runId}/analyses`, { method: "POST", query });
      await this.onSaved();
    });
    return h(
      "form",
      { class: "row", onsubmit },
      field("Segment's name", input("name", { required: true })),
      submit("Save as segment"),
      button("Zoom to range", () => this.viewer.showRange(this.range)),
      button("Export range", () => askToExport(this.viewer.run, { start_s, end_s })),
      button("Clear", () => this.viewer.select(null)),
    );
  }
}
