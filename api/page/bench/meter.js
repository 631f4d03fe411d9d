// Measuring the meter itself, against a known resistor.

import { runLink } from "../common/address.js";
import { startRun } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { button, field, h, input, row, select } from "../common/dom.js";
import { forOperators, service } from "../common/service.js";

export function meterActions() {
  const rails = Object.entries(service.bench.power?.rails ?? {}).filter(([, it]) => it.used);
  const names = rails.map(([name]) => name);
  return names.length > 0 && row(forOperators(button("Calibrate", () => askToCalibrate(names))));
}

function askToCalibrate(rails) {
  const optional = (name, placeholder) => input(name, { placeholder });
  ask({
    title: "Calibrate with a resistor",
    body: [
      h(
        "p",
        {},
        "Put a known resistor in place of the drive. The run then gives the lines for the bench file.",
      ),
      h(
        "div",
        { class: "fields" },
        field("Rail", select("rail", rails)),
        field("Resistor", input("load", { placeholder: "560ohm", required: true })),
        field("Its tolerance", input("tolerance", { placeholder: "0.1%", required: true })),
        field("A multimeter's reading, if any", optional("volts", "5.002V")),
        field("The multimeter's tolerance", optional("volts_tolerance", "0.05%")),
      ),
    ],
    verb: "Measure",
    async act({ rail, load, tolerance, volts, volts_tolerance }) {
      const multimeter = volts && { volts: { [rail]: volts }, volts_tolerance };
      const json = { load: { [rail]: load }, tolerance, ...multimeter };
      location.hash = runLink((await startRun("/calibrations", json)).id);
    },
  });
}
