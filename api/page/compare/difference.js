// Whether the picked runs really differ. Several runs on one side count as repeats.

import { remember } from "../common/address.js";
import { api } from "../common/api.js";
import { badge, empty, field, fill, h, input, row, select, table } from "../common/dom.js";
import { attempt, inTurn, problemLine } from "../common/tasks.js";

const SIDES = ["first", "second"];
const HEADINGS = ["segment", "figure", "verdict", "first", "second", "difference", "change"];

export class Difference {
  problem = problemLine();
  choices = h("div");
  body = h("div", { class: "stack" });
  element = h("div", { class: "stack" }, this.choices, this.problem, this.body);
  sideOf = new Map();
  refresh = inTurn(() => attempt(this.problem, () => this.fetchDiff()));

  constructor(query, signal) {
    this.signal = signal;
    for (const side of [...SIDES, "left out"]) {
      for (const id of query.get(side)?.split(",") ?? []) this.sideOf.set(id, side);
    }
  }

  /** A run keeps its side. A new one takes a side that is empty, or else is left out. */
  show(runs) {
    this.sideOf = new Map([...this.sideOf].filter(([id]) => runs.includes(id)));
    for (const id of runs.filter((it) => !this.sideOf.has(it)))
      this.sideOf.set(id, SIDES.find((side) => !this.runsOn(side).length) ?? "left out");
    this.refresh();
  }

  runsOn(side) {
    return [...this.sideOf].filter(([, its]) => its === side).map(([id]) => id);
  }

  async fetchDiff() {
    const { signal } = this;
    const sides = [...SIDES, "left out"].map((side) => [side, this.runsOn(side).join()]);
    if (!signal.aborted) remember(Object.fromEntries(sides));
    const ids = this.sideOf.size > 1 ? [...this.sideOf.keys()] : [];
    const brief = { query: { segments: false }, signal };
    fill(this.body);
    const runs = await Promise.all(ids.map((id) => api(`/runs/${encodeURIComponent(id)}`, brief)));
    fill(this.choices, runs.length > 0 && this.controls(runs, ids));
    const [first, second] = SIDES.map((side) => this.runsOn(side));
    if (!first.length || !second.length)
      return fill(this.body, empty("Pick a run for each side, to see whether they really differ."));
    try {
      const [diff, figures] = await Promise.all([
        api("/diff", { query: { first, second }, signal }),
        api("/figures", { signal }),
      ]);
      fill(this.body, this.found(diff, figures));
    } catch (error) {
      if (error.status !== 422) throw error;
      fill(this.body, empty(error.message)); // runs that share no test can still be charted
    }
  }

  controls(runs, ids) {
    const sides = runs.map((run, at) => {
      const onchange = ({ target }) => {
        this.sideOf.set(ids[at], target.value);
        this.refresh();
      };
      const choices = [...SIDES, "left out"];
      const control = select(`side ${run.id}`, choices, this.sideOf.get(ids[at]), { onchange });
      return field(`Side of ${run.name} (${run.id.slice(0, 8)})`, control);
    });
    const onchange = ({ target }) => {
      this.showsAll = target.checked;
      this.refresh();
    };
    const all = input("every figure", { type: "checkbox", checked: this.showsAll, onchange });
    return row(sides, field("Every figure", all));
  }

  found(diff, figures) {
    const byKey = Object.fromEntries(figures.map((it) => [it.key, it]));
    const rows = diff.rows
      .filter((it) => this.showsAll || byKey[it.figure].shown_in !== "details")
      .map((it, at, all) => [
        all[at - 1]?.pair !== it.pair && it.segment,
        [byKey[it.figure].title, it.doubts.length > 0 && ` (in doubt: ${it.doubts.join(", ")})`],
        badge(it.verdict),
        it.first.text,
        it.second.text,
        it.text,
        it.percent_text,
      ]);
    const unpaired = diff.unpaired.length > 0 && `Only one side has: ${diff.unpaired.join("; ")}.`;
    return [
      diff.simulated && h("p", {}, badge("simulated")),
      [unpaired, ...diff.notes].filter(Boolean).map((it) => h("p", { class: "muted" }, it)),
      table(HEADINGS, rows, 3),
    ];
  }
}
