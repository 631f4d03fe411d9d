// Power, IOPS and digital lines on one time axis.

import { h } from "../common/dom.js";
import { iopsLane, lineLane, powerLane } from "./lanes.js";
import { Pen } from "./pen.js";
import { linearScale, timeTicks } from "./scales.js";

const MARGIN_PX = { left: 72, right: 14, top: 22, bottom: 24 };
const IOPS_PX = 76;
const LINE_PX = 18;

export class Plot {
  /** `range` and `selection` are pairs of seconds, as each gap is. `view` is a TraceView. */
  state = { range: [0, 1], windows: [], marks: [], gaps: [], lines: [], lineNames: [] };

  constructor(label, powerPx, signal) {
    this.canvas = h("canvas", { role: "img", "aria-label": label });
    this.powerPx = powerPx;
    const resizes = new ResizeObserver(() => {
      if (this.canvas.clientWidth !== this.widthPx) requestAnimationFrame(() => this.draw());
    });
    resizes.observe(this.canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
    addEventListener("theme", () => this.draw(), { signal });
  }

  get pixels() {
    return [MARGIN_PX.left, Math.max(this.canvas.clientWidth, 200) - MARGIN_PX.right];
  }

  get timeScale() {
    return linearScale(this.state.range, this.pixels);
  }

  draw(changes = {}) {
    const state = Object.assign(this.state, changes);
    this.widthPx = this.canvas.clientWidth;
    if (!this.widthPx) return;
    const [left, right] = this.pixels;
    const whole = { x: this.timeScale, left, right, top: MARGIN_PX.top, bottom: MARGIN_PX.top };
    const lanes = [[powerLane, this.powerPx, 0]];
    if (state.windows.some((it) => it.io)) lanes.push([iopsLane, IOPS_PX, 14]);
    lanes.push(...state.lineNames.map((name, at) => [lineLane, LINE_PX, at ? 2 : 12, name]));
    const painters = lanes.map(([paint, heightPx, abovePx, name]) => {
      const top = whole.bottom + abovePx;
      whole.bottom = top + heightPx;
      return (pen) => paint(pen, { ...whole, top, bottom: top + heightPx }, state, name);
    });
    const pen = new Pen(this.canvas, this.widthPx, whole.bottom + MARGIN_PX.bottom);
    paintWindows(pen, whole, state);
    paintTimeAxis(pen, whole, state);
    for (const paint of painters) paint(pen);
    paintOverlays(pen, whole, state);
  }
}

function paintWindows(pen, lane, { windows }) {
  let freeFromPx = 0;
  for (const { name, start_s, end_s } of windows) {
    pen.context.fillStyle = pen.colour("window");
    const [left, right] = pen.span(lane, start_s, end_s, 2) ?? [];
    if (left === undefined) continue;
    pen.box(left, 2, 1, lane.bottom - 2, "grid");
    const fromPx = Math.max(left, freeFromPx) + 4;
    pen.text(name, fromPx, 12, "text", "left", right - fromPx - 2);
    freeFromPx = Math.min(fromPx + pen.context.measureText(name).width, right);
  }
}

function paintTimeAxis(pen, lane, { range }) {
  const apartPx = range[1] - range[0] < 0.01 ? 120 : 80;
  for (const [timeS, label] of timeTicks(range, [lane.left, lane.right], apartPx)) {
    const x = Math.round(lane.x.px(timeS));
    const halfPx = pen.context.measureText(label).width / 2;
    pen.box(x, lane.bottom, 1, 5, "muted");
    pen.text(label, Math.min(x, lane.right + 12 - halfPx), lane.bottom + 14, "muted", "center");
  }
}

function paintOverlays(pen, lane, { gaps, marks, peak, selection, isSimulated }) {
  for (const [fromS, toS, words = "no samples"] of gaps) {
    pen.context.fillStyle = pen.colour("gap");
    const [left, right] = pen.span(lane, fromS, toS) ?? [];
    if (left === undefined) continue;
    pen.box(left - 1, lane.top, right - left + 2, 4, "bad");
    pen.text(words, (left + right) / 2, lane.top + 14, "bad", "center", right - left);
  }
  for (const { name, time_s } of marks) {
    pen.context.fillStyle = pen.colour("writes");
    const [x] = pen.span(lane, time_s, time_s) ?? [];
    if (x !== undefined) pen.text(name, x + 4, lane.top + 28, "writes", "left", 120);
  }
  if (peak) {
    pen.context.fillStyle = pen.colour("selection");
    const [left, right] = pen.span(lane, peak.start_s, peak.start_s + peak.length_s) ?? [];
    if (left !== undefined) pen.text("▼ peak", (left + right) / 2 - 5, lane.top + 6, "warning");
  }
  if (selection) {
    pen.context.fillStyle = pen.colour("selection");
    pen.span(lane, ...selection);
  }
  if (isSimulated) pen.text("SIMULATED", lane.right - 6, lane.top + 10, "warning", "right");
}
