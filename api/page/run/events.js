// Finding the stretches above a level, and stepping from one to the next.

import { api } from "../common/api.js";
import { button, field, fill, h, input, row, setText, submit } from "../common/dom.js";
import { count } from "../common/format.js";
import { action, problemLine } from "../common/tasks.js";

const PAGE = 200;
const SAMPLES_AROUND = 50;

export class EventStepper {
  problem = problemLine();
  total = h("p", { class: "muted" });
  current = h("span", { role: "status" });
  steps = row();

  constructor(runId, viewer, signal) {
    Object.assign(this, { runId, viewer, signal });
    const onsubmit = action(this.problem, ({ above, over, rail }) => {
      this.query = { above, over: over.trim(), rail: rail.trim() };
      this.page = null;
      fill(this.steps);
      setText(this.total, "");
      return this.go(0);
    });
    const form = h(
      "form",
      { class: "row", onsubmit },
      field("Above", input("above", { placeholder: "6W or 1.5A", required: true, size: 10 })),
      field("Averaged over", input("over", { placeholder: "one sample", size: 10 })),
      field("Rail", input("rail", { placeholder: "for a current", size: 10 })),
      submit("Find events", { class: false }),
    );
    const parts = [form, this.problem, this.total, this.steps];
    this.element = h("section", { class: "stack range", "aria-label": "Events" }, parts);
  }

  async go(number) {
    const offset = number - (number % PAGE);
    if (this.page?.offset !== offset) {
      const asked = { query: { ...this.query, offset, limit: PAGE }, signal: this.signal };
      this.page = { offset, ...(await api(`/runs/${this.runId}/events-above`, asked)) };
    }
    setText(this.total, this.page.text);
    const event = this.page.events[number - offset];
    if (!event) return;
    const step = (label, by) => {
      const next = (number + by + this.page.count) % this.page.count;
      return button(
        label,
        action(this.problem, () => this.go(next), { takesDoubleClicks: true }),
      );
    };
    setText(this.current, `${count(number + 1)} of ${count(this.page.count)}. ${event.text}`);
    fill(this.steps, step("Previous event", -1), step("Next event", 1), this.current);
    const { start_s, end_s } = event;
    const marginS = Math.max(end_s - start_s, SAMPLES_AROUND * this.viewer.run.period_s);
    this.viewer.jump([start_s - marginS, end_s + marginS]);
    this.viewer.select([start_s, end_s]);
  }
}
