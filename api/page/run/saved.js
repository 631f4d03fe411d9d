// Segments that people save. The service decides who gets a name, as two tabs may both want it.

import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { button, field, h, input } from "../common/dom.js";
import { forOperators } from "../common/service.js";

const LONGEST_NAME = 80;

export function nameField(value) {
  return field("Segment's name", input("name", { value, required: true, maxlength: LONGEST_NAME }));
}

/** `window` has `name`, `start_s` and `end_s`. */
export async function saveSegment(runId, window, then) {
  const save = (replaces) =>
    api(`/runs/${runId}/windows`, { json: { ...window, replaces } }).then(then);
  try {
    await save();
  } catch (error) {
    if (error.field !== "replaces") throw error;
    const { segments } = await api(`/runs/${runId}`);
    const old = segments.find((it) => !it.superseded && it.name === window.name.trim());
    if (!old) return save();
    const text = `It is now ${old.start_s} to ${old.end_s} s, with ${old.figures.mean_power.text}. This range takes its place.`;
    const body = h("p", {}, text);
    ask({
      title: `Replace ${old.name}?`,
      body,
      verb: "Replace it",
      isDangerous: true,
      act: () => save(old.id),
    });
  }
}

export function savedSegmentActions(run, { id, name }, then) {
  const path = `/runs/${run.id}/windows/${id}`;
  const rename = () =>
    ask({
      title: `Rename ${name}`,
      body: nameField(name),
      verb: "Rename it",
      act: (json) => api(path, { method: "PATCH", json }).then(then),
    });
  const remove = () =>
    ask({
      title: `Remove ${name}?`,
      body: h("p", {}, "Its samples stay in the trace."),
      verb: "Remove it",
      isDangerous: true,
      act: () => api(path, { method: "DELETE" }).then(then),
    });
  const small = (label, onclick) =>
    button(label, onclick, { class: "link small", name: `${label} ${id}` });
  return forOperators(
    h("span", { class: "row" }, small("Rename", rename), small("Remove", remove)),
  );
}
