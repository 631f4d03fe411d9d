// A suite's parameters. One that is left empty keeps its default, which follows the scale.

import { field, h, input, select } from "../common/dom.js";

export function parameterForm({ parameters, scales, help = {} }, given, onEdit) {
  const controls = Object.entries(parameters).map(([name, value]) =>
    name === "scale"
      ? select(name, [...new Set([value, ...Object.keys(scales)])], given[name])
      : input(name, { value: given[name] }),
  );
  const showDefaults = () => {
    const defaults = {
      ...parameters,
      ...scales[controls.find((it) => it.name === "scale")?.value],
    };
    for (const control of controls)
      control.placeholder = [defaults[control.name] ?? ""].flat().join(", ");
  };
  const oninput = () => {
    showDefaults();
    onEdit();
  };
  const withHelp = (control) => {
    const labelled = field(control.name, control);
    if (help[control.name]) labelled.append(h("span", { class: "small" }, help[control.name]));
    return labelled;
  };
  showDefaults();
  return {
    element: h("div", { class: "fields", oninput }, controls.map(withHelp)),
    changed: () =>
      Object.fromEntries(controls.map((it) => [it.name, it.value.trim()]).filter(([, it]) => it)),
  };
}
