// One line on a pair of axes.

import { h } from "../common/dom.js";
import { Pen } from "./pen.js";
import { linearScale, logScale } from "./scales.js";

const HEIGHT_PX = 200;

/** `points` are pairs of x and y, and `units` are theirs. */
export function curve(label, points, { units, isLog = false, signal }) {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  const shown = points.filter(([, y]) => y > 0 || !isLog);
  const [xs, ys] = [0, 1].map((at) => shown.map((point) => point[at]));
  const spelt = (at) => (value) => `${Number(value.toPrecision(6))} ${units[at]}`;
  const draw = () => {
    if (!canvas.clientWidth) return;
    const pen = new Pen(canvas, canvas.clientWidth, HEIGHT_PX);
    const lane = { left: 72, right: canvas.clientWidth - 30, top: 10, bottom: HEIGHT_PX - 24 };
    const pixels = [lane.bottom, lane.top];
    const x = linearScale([xs[0], xs.at(-1) + 1e-9], [lane.left, lane.right]);
    const y = isLog
      ? logScale([Math.min(...ys), Math.max(...ys) * 0.999], pixels)
      : linearScale([0, Math.max(...ys) * 1.06], pixels);
    pen.yAxis(lane, y, 36, spelt(1));
    for (const value of x.ticks(80).values)
      pen.text(spelt(0)(value), x.px(value), lane.bottom + 14, "muted", "center");
    const line = new Path2D();
    for (const [atX, atY] of shown) line.lineTo(x.px(atX), y.px(atY));
    Object.assign(pen.context, { strokeStyle: pen.colour("trace"), lineWidth: 1.5 });
    pen.context.stroke(line);
  };
  requestAnimationFrame(draw);
  for (const event of ["resize", "theme"]) addEventListener(event, draw, { signal });
  return h("figure", {}, h("figcaption", { class: "muted" }, label), canvas);
}
