// A run's trace: which stretch is in view, and fetching what that needs.

import { remember } from "../common/address.js";
import { api } from "../common/api.js";
import { button, field, h, input, row, setText } from "../common/dom.js";
import { count, duration, quantity, runTime } from "../common/format.js";
import { attempt, inTurn, problemLine } from "../common/tasks.js";
import { gapsOf, pauses } from "./gaps.js";
import { addGestures, KEYS_HELP } from "./gestures.js";
import { Plot } from "./plot.js";

const FEWEST_SAMPLES = 10;
const BIN_SAMPLES = 250;
const SAMPLES_AROUND_A_PEAK = 100;
const BINS_AROUND_A_PEAK = 40;
const KEPT_BIN_S = { full: 0, "1ms": 1e-3, "125ms": 0.125 };

export class Viewer {
  endS = 0;
  pointedPx = null; // where the pointer rests, which new samples do not change
  problem = problemLine();
  caption = h("output", { class: "muted", "aria-live": "off" }, "Loading…");
  refresh = inTurn(() => attempt(this.problem, () => this.fetchView()));

  /** `asked` is null while all of the trace is in view, which then follows a running capture. */
  constructor(query, signal, onSelect) {
    Object.assign(this, { signal, onSelect, asked: rangeIn(query, "from", "to") });
    this.plot = new Plot("Power over time", 300, signal);
    Object.assign(this.plot.state, {
      isLog: query.has("log"),
      selection: rangeIn(query, "a", "b"),
    });
    Object.assign(this.plot.canvas, { tabIndex: 0, role: "application", className: "zoomable" });
    this.plot.canvas.setAttribute("aria-describedby", "trace-keys");
    addGestures(this.plot, this);
    const onchange = ({ target }) => {
      this.plot.draw({ isLog: target.checked });
      remember({ log: target.checked ? 1 : null });
    };
    const tools = row(
      button("Zoom in", () => this.zoom(0.25)),
      button("Zoom out", () => this.zoom(4)),
      button("All", () => this.jump(null)),
      button("Go to peak", () => this.goToPeakIn(this.range)),
      field("Log scale", input("log", { type: "checkbox", checked: query.has("log"), onchange })),
      this.caption,
    );
    const help = h("p", { id: "trace-keys", class: "muted small" }, KEYS_HELP);
    this.element = h("div", {}, tools, this.problem, this.plot.canvas, help);
  }

  get range() {
    return this.plot.state.range;
  }

  async show(run) {
    this.run = run;
    const captures = run.sources.flatMap((source) => source.captures);
    const channels = captures.flatMap((capture) => capture.channels);
    const lineNames = channels.filter((it) => it.type === "digital").map((it) => it.name);
    Object.assign(this.plot.state, {
      windows: run.segments
        .filter((it) => !it.superseded && it.role !== "whole")
        .sort((a, b) => a.start_s - b.start_s),
      marks: run.marks.filter(({ name }) => !run.segments.some((it) => it.name === name)),
      lineNames: [...new Set(lineNames)],
      isSimulated: run.simulated,
    });
    await attempt(this.problem, async () => {
      this.endS = (await this.get("view", [], { points: 1 })).edges_s.at(-1);
      await this.move(this.asked);
    });
  }

  inside(range) {
    return range.map((it) => Math.min(Math.max(it, 0), this.endS)).sort((a, b) => a - b);
  }

  zoom(factor, aboutS = (this.range[0] + this.range[1]) / 2) {
    const least = (FEWEST_SAMPLES * this.run.period_s) / (this.range[1] - this.range[0]);
    this.move(this.range.map((it) => aboutS + (it - aboutS) * Math.max(factor, least)));
  }

  pan(byS) {
    this.move(this.range.map((it) => it + byS));
  }

  /** Moves the view in a way that the Back button undoes. */
  jump(range) {
    this.pointedPx = null;
    this.move(range);
    this.rememberRange(true);
    this.element.scrollIntoView({ block: "nearest" });
  }

  showRange([startS, endS]) {
    const marginS = (endS - startS) * 0.05;
    this.jump([startS - marginS, endS + marginS]);
  }

  /** A thinned run may have kept the samples around it. If not, the view takes in several bins. */
  goToPeak(peak) {
    const { start_s, length_s } = peak;
    this.plot.draw({ peak });
    const { keep, pruned, period_s } = this.run.sources[0].captures[0];
    const binS = KEPT_BIN_S[keep] || (pruned ? BIN_SAMPLES * period_s : 0);
    const around = (leastS) => {
      const [middleS, halfS] = [start_s + length_s / 2, Math.max(length_s * 4, leastS) / 2];
      return [middleS - halfS, middleS + halfS];
    };
    const close = around(SAMPLES_AROUND_A_PEAK * this.run.period_s);
    if (!binS) return this.jump(close);
    attempt(this.problem, async () => {
      const { exact } = await this.get("view", this.inside(close), { points: 1000 });
      this.jump(exact ? close : around(BINS_AROUND_A_PEAK * binS));
    });
  }

  goToPeakIn(range) {
    const [startS, endS] = this.inside(range);
    if (startS === endS) return;
    attempt(this.problem, async () => {
      const { peaks } = await this.get("stats", this.wholeSamples([startS, endS]));
      if (peaks.sample) this.goToPeak(peaks.sample);
    });
  }

  select(range) {
    const selection = range && range[0] < range[1] ? range : null;
    this.plot.draw({ selection });
    remember({ a: selection && runTime(range[0]), b: selection && runTime(range[1]) });
    this.onSelect(selection);
  }

  /** Reads out the point under the pointer or, with none, the view. */
  point(timeS) {
    this.pointedPx = timeS === null ? null : this.plot.timeScale.px(timeS);
    const { view, peak } = this.plot.state;
    if (view === undefined) return;
    if (view === null) return setText(this.caption, `No samples: the run ${this.pause[2]} here`);
    const at = timeS === null ? -1 : view.edges_s.findIndex((edgeS) => edgeS > timeS) - 1;
    const isMarked = peak && this.range[0] <= peak.start_s && peak.start_s <= this.range[1];
    const marked = isMarked
      ? `. The peak of ${quantity(peak.mean_w, "W")} at ${runTime(peak.start_s)} s is marked`
      : "";
    setText(this.caption, at < 0 ? viewCaption(view, this.range) + marked : pointCaption(view, at));
  }

  move(range) {
    if (!this.endS) return;
    const spanS = range && Math.max(range[1] - range[0], FEWEST_SAMPLES * this.run.period_s);
    const startS = range && Math.min(Math.max(range[0], 0), this.endS - spanS);
    this.asked = range && spanS < this.endS ? [startS, startS + spanS] : null;
    this.plot.draw({ range: this.asked ?? [0, this.endS] }); // with the old points, for now
    this.plot.canvas.ariaBusy = "true";
    return this.refresh();
  }

  async fetchView() {
    const { range } = this;
    const asked = [this.wholeSamples(range), { points: this.pointsFor(range) }];
    const pause = pauses(this.run).find((it) => it[0] <= asked[0][0] && range[1] <= it[1]);
    const [view, lines] = await Promise.all([
      pause ? null : this.get("view", ...asked),
      !pause && this.plot.state.lineNames.length ? this.get("lines", ...asked) : [],
    ]);
    this.pause = pause;
    this.plot.draw({ view, lines, gaps: gapsOf(this.run, view) });
    this.point(this.pointedPx === null ? null : this.plot.timeScale.value(this.pointedPx));
    if (range === this.range) {
      this.rememberRange(false);
      this.plot.canvas.ariaBusy = null;
    }
  }

  /** Asks for a point per pixel, or per stored bin where that is close, as it is far quicker. */
  pointsFor([startS, endS]) {
    const [left, right] = this.plot.pixels;
    const bins = Math.floor((endS - startS) / this.run.period_s / BIN_SAMPLES);
    return Math.min(right - left, 4000, bins > (right - left) / 3 ? bins : Infinity);
  }

  /** Starts one sample early, as the sample that begins before the range is in sight too. */
  wholeSamples([startS, endS]) {
    return [Math.max(startS - this.run.period_s, 0), endS];
  }

  rememberRange(step) {
    const [from, to] = this.asked?.map(runTime) ?? [];
    if (!this.signal.aborted) remember({ from, to }, { step });
  }

  get(what, [start_s, end_s], more = {}) {
    const query = { start_s, end_s, ...more };
    return api(`/runs/${this.run.id}/${what}`, { query, signal: this.signal });
  }
}

function rangeIn(query, ...names) {
  const [start, end] = names.map((name) => Number.parseFloat(query.get(name)));
  return Number.isFinite(end - start) && start < end ? [start, end] : null;
}

function viewCaption(view, range) {
  const most = Math.max(...view.samples);
  if (!most) return `${duration(range[1] - range[0])} in view, with no samples`;
  const each = most > 1 ? `up to ${count(most)} samples a point` : "every sample";
  const kept = view.exact ? "" : ". Only these bins were kept";
  return `${duration(range[1] - range[0])} in view, ${each}${kept}`;
}

function pointCaption(view, at) {
  const [mean, low, high] = [view.mean_w, view.min_w, view.max_w].map((it) =>
    quantity(it[at], "W"),
  );
  const watts = view.samples[at] > 1 ? `${mean}, from ${low} to ${high}` : mean;
  return `${runTime(view.edges_s[at])} s: ${view.samples[at] ? watts : "no samples"}`;
}
