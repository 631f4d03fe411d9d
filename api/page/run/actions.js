// Exporting, renaming, tagging and deleting a run.

import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { button, field, h, input } from "../common/dom.js";
import { dateTime } from "../common/format.js";
import { changedMeta, metaField } from "../common/meta.js";
import { forOperators } from "../common/service.js";
import { hasEnded } from "../start/queue.js";
import { askToExport } from "./export.js";

export function runActions(run, onChanged, onDeleted) {
  const named = (label, onclick) => button(label, onclick, { name: `${label} ${run.id}` });
  return [
    (run.samples > 0 || hasEnded(run)) && named("Export", () => askToExport(run)),
    forOperators(named("Edit", () => askToLabel(run, onChanged))),
    hasEnded(run) && forOperators(named("Delete", () => askToDelete(run, onDeleted))),
  ];
}

export function tagsField(tags) {
  return field("Tags, between commas", input("tags", { value: tags.join(", ") }));
}

/** Only what was edited, so that somebody else's tags, which may hold commas, are left alone. */
export function changedTags(text, tags) {
  const split = (list) =>
    list
      .split(",")
      .map((tag) => tag.trim())
      .filter(Boolean);
  const [typed, before] = [split(text), split(tags.join())];
  return {
    add_tags: typed.filter((tag) => !before.includes(tag)),
    remove_tags: tags.filter((tag) => !split(tag).every((part) => typed.includes(part))),
  };
}

function askToLabel(run, then) {
  ask({
    title: "Rename or tag",
    body: [
      field("Name", input("name", { value: run.name, required: true })),
      tagsField(run.tags),
      metaField(run.meta),
    ],
    verb: "Save",
    async act({ name, tags, meta }) {
      const json = {
        name: name === run.name ? undefined : name,
        ...changedTags(tags, run.tags),
        meta: changedMeta(meta, run.meta),
      };
      await api(`/runs/${run.id}`, { method: "PATCH", json });
      await then();
    },
  });
}

function askToDelete(run, then) {
  const which = `Run ${run.id.slice(0, 8)}, of ${dateTime(run.created_at)},`;
  ask({
    title: `Delete ${run.name}?`,
    body: h("p", {}, `${which} loses its figures and samples. This cannot be undone.`),
    verb: "Delete for good",
    isDangerous: true,
    async act() {
      await api(`/runs/${run.id}`, { method: "DELETE" });
      await then();
    },
  });
}
