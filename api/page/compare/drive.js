// Which drive a run measured, and what charts call that drive.

import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { field, fill, h, input, select } from "../common/dom.js";
import { changedTags, tagsField } from "../run/actions.js";

export function askToLabelDrive(run, drives, then) {
  const own = drives.find((it) => it.runs.includes(run.id));
  const choices = [["", "a new drive"], ...drives.map((it) => [it.id, it.name])];
  const chooser = select("id", choices, own?.id ?? "", { onchange: () => showLabel() });
  const chosen = () => drives.find((it) => it.id === chooser.value) ?? { tags: [] };
  const label = h("div", { class: "stack" });
  const showLabel = () => {
    const { name, capacity_bytes, rated_power_w, tags } = chosen();
    fill(
      label,
      field("Name", input("name", { value: name, required: true })),
      field(
        "Capacity",
        input("capacity", {
          value: capacity_bytes && `${capacity_bytes / 1e9}GB`,
          placeholder: "like 3.84TB",
        }),
      ),
      field(
        "Rated power",
        input("power", { value: rated_power_w && `${rated_power_w}W`, placeholder: "like 14W" }),
      ),
      tagsField(tags),
    );
  };
  showLabel();
  ask({
    title: `The drive in ${run.name}`,
    body: [field("Drive", chooser), label],
    verb: "Save",
    async act(values) {
      // Only what was edited, so that somebody else's changes are left alone.
      const edited = (name) => {
        const control = label.querySelector(`[name=${name}]`);
        return control.value === control.defaultValue ? undefined : control.value || null;
      };
      const { id } = values;
      const json = {
        name: edited("name"),
        capacity: edited("capacity"),
        rated_power: edited("power"),
        add_runs: id === own?.id ? [] : [run.id],
        ...changedTags(values.tags, chosen().tags),
      };
      await api(id ? `/drives/${id}` : "/drives", { method: id ? "PATCH" : "POST", json });
      await then();
    },
  });
}
