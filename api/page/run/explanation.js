// Why a run's power is what it is. It reads the trace, so it waits until it is asked for.

import { api } from "../common/api.js";
import { button, card, fill, h } from "../common/dom.js";
import { action, problemLine } from "../common/tasks.js";
import { curve } from "../trace/curve.js";

export function explanationCard(runId, signal) {
  const [body, problem] = [h("div", { class: "stack" }), problemLine()];
  const explain = action(problem, async () => {
    fill(body, h("p", { class: "empty loading", role: "status" }, "Reading the trace…"));
    const asking = api(`/runs/${runId}/explanation`, { signal });
    const { segments, model } = await asking.finally(() => fill(body));
    fill(
      body,
      model && [h("h3", {}, "Where the energy goes"), h("p", {}, model.text)],
      segments.map((it) => segmentPart(it, signal)),
    );
  });
  return card("Explanation", h("p", {}, button("Explain the power", explain)), problem, body);
}

function segmentPart({ name, sentences, above, per_io }, signal) {
  const pictures = h("div");
  const ontoggle = () =>
    fill(
      pictures,
      per_io?.waveform.length > 1 &&
        curve(
          "The mean waveform of one I/O",
          per_io.waveform.map(([s, w]) => [s * 1e3, w]),
          {
            units: ["ms", "W"],
            signal,
          },
        ),
      above.length > 1 &&
        curve(
          "The share of the time above each power",
          above.map(([w, it]) => [w, 100 * it]),
          {
            units: ["W", "%"],
            isLog: true,
            signal,
          },
        ),
    );
  return [
    h("h3", {}, name),
    h(
      "ul",
      {},
      sentences.map((it) => h("li", {}, it)),
    ),
    above.length > 1 && h("details", { ontoggle }, h("summary", {}, "Its shape"), pictures),
  ];
}
