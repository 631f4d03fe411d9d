// Live readings, and a trace of the last half minute.

import { kept } from "../common/address.js";
import { api, promptly } from "../common/api.js";
import { card, field, fill, h, input, row, setText, table } from "../common/dom.js";
import { quantity } from "../common/format.js";
import { refreshBench, service } from "../common/service.js";
import { attempt, every, problemLine } from "../common/tasks.js";
import { Plot } from "../trace/plot.js";

const EVERY_MS = 450;
const SPAN_S = 30;
const NO_READING = { mean_w: null, rails: {} };

export function liveCard(signal) {
  const plot = new Plot("Power over the last 30 seconds", 230, signal);
  const [total, rails] = [h("p", { class: "total" }, "-"), h("div")];
  const [caption, problem, fault] = [h("span", { class: "muted" }), problemLine(), problemLine()];
  let [points, lastNews] = [[], null];
  plot.draw({ range: [-SPAN_S, 0] });

  every(EVERY_MS, signal, async () => {
    let live = NO_READING;
    await attempt(problem, async () => {
      live = await api("/bench/live", { signal: promptly(signal) });
      const news = `${live.power_changes} ${live.error}`; // a limit may have cut the outputs
      if (news !== lastNews) refreshBench();
      lastNews = news;
      setText(fault, live.error === service.bench?.trip ? "" : (live.error ?? ""));
    });
    setText(total, quantity(live.mean_w, "W"));
    setText(caption, captionOf(live));
    fill(rails, railTable(live.rails));
    if (live.view) points = merged(points, live.view);
    plot.draw({ view: untilNow(points), isSimulated: live.simulated ?? plot.state.isSimulated });
    plot.canvas.classList.toggle("faded", live.mean_w === null);
  });

  const onchange = ({ target }) => plot.draw({ isLog: target.checked });
  const log = kept("live log", input("log", { type: "checkbox", onchange }));
  plot.draw({ isLog: log.checked });
  const tools = row(field("Log scale", log), caption);
  const figures = h("div", {}, total, rails);
  const trace = h("div", {}, tools, plot.canvas);
  return card("Live", problem, fault, h("div", { class: "beside" }, figures, trace));
}

function captionOf({ mean_w, polled, run_id }) {
  if (mean_w === null) return "Waiting for samples…";
  const how = polled ? "Spot readings, which miss peaks" : "Mean, lowest and highest";
  return `${how}. ${run_id ? "The run keeps these samples." : "Not kept until you record."}`;
}

function railTable(rails) {
  const rows = Object.entries(rails).map(([name, rail]) => [
    rail.used ? name : `${name} (not counted)`,
    rail.mean_v === null ? "-" : `${rail.mean_v.toFixed(3)} V`,
    quantity(rail.mean_a, "A"),
    quantity(rail.mean_w, "W"),
  ]);
  return rows.length > 0 && table(["rail", "volts", "amps", "watts"], rows);
}

/** Keeps the previous capture's points before the new ones, as a capture has no history. */
function merged(points, { edges_s, samples, min_w, mean_w, max_w }) {
  const isEarlier = (it) => it.toS <= edges_s[0] && it.toS > edges_s.at(-1) - SPAN_S;
  const fresh = samples.map((count, at) => ({
    fromS: edges_s[at],
    toS: edges_s[at + 1],
    values: [count, min_w[at], mean_w[at], max_w[at]],
  }));
  return [...points.filter(isEarlier), ...fresh];
}

/** Turns points into a view that ends at 0, with an empty point in each gap. */
function untilNow(points) {
  const whole = points.flatMap((it, at) =>
    at && it.fromS > points[at - 1].toS ? [{ fromS: points[at - 1].toS, values: [0] }, it] : [it],
  );
  const [samples, min_w, mean_w, max_w] = [0, 1, 2, 3].map((n) => whole.map((it) => it.values[n]));
  const edges_s = [...whole.map((it) => it.fromS - points.at(-1).toS), 0];
  return { edges_s, samples, min_w, mean_w, max_w };
}
