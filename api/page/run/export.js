// Choosing an export. The browser streams it to disk, so it is checked first.

import { kept } from "../common/address.js";
import { api, apiUrl } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { download, field, fill, h, input, select } from "../common/dom.js";
import { attempt, inTurn } from "../common/tasks.js";

const FORMATS = [
  ["csv", "CSV"],
  ["semicolon", "CSV with ; and decimal commas"],
  ["xlsx", "XLSX"],
  ["parquet", "Parquet"],
  ["json", "JSON"],
  ["sr", "sigrok, for PulseView"],
];
const ROWS = [
  ["", "the format's default"],
  ["raw", "every sample"],
  ["bin", "bins of…"],
];

/** `range` has `start_s` and `end_s`. */
export async function askToExport(run, range) {
  const formats = [
    ...(run.samples ? FORMATS : []),
    ...(range ? [] : [["archive", "archive of the whole run"]]),
  ];
  const segment = select("segment", [
    ["", range ? `${range.start_s} to ${range.end_s} s` : "the whole run"],
  ]);
  const source = field("Source", select("source", ["meter", "logic"]));
  const notes = h("ul", { class: "muted", "aria-live": "polite" });
  const path = `/runs/${run.id}/export`;
  const form = ask({
    title: `Export ${run.name}`,
    body: [
      h(
        "div",
        { class: "fields" },
        field("Format", select("format", formats)),
        field("Part", segment),
        field("Rows", select("rows", ROWS)),
        field("Bin", input("bin", { value: "125ms", required: true })),
        source,
      ),
      field(
        "Leave out serial numbers and host names",
        kept("redact", input("redact", { type: "checkbox" })),
      ),
      notes,
    ],
    verb: "Download",
    async act() {
      const query = queryOf(form, range);
      await api(path, { query: { ...query, dry_run: true } });
      download(apiUrl(path, { ...query, ticket: await api("/tickets", { method: "POST" }) }));
    },
  });
  const problem = form.querySelector(".problem");
  const describe = inTurn(() => {
    const { format, rows, bin } = form.elements;
    segment.disabled = rows.disabled = form.elements.source.disabled = format.value === "archive";
    bin.disabled = rows.disabled || rows.value !== "bin";
    fill(notes);
    return attempt(problem, async () => {
      const note = await api(path, { query: { ...queryOf(form, range), dry_run: true } });
      fill(
        notes,
        note.notes.map((text) => h("li", {}, text)),
      );
    });
  });
  source.hidden = true;
  form.addEventListener("change", describe);
  await attempt(problem, async () => {
    const { segments, sources } = await api(`/runs/${run.id}`);
    const current = range ? [] : segments.filter((it) => !it.superseded);
    segment.append(...current.map((it) => h("option", { value: it.id }, it.name)));
    source.hidden = sources.length < 2;
  });
  describe();
}

function queryOf(form, range) {
  const { format, rows, redact, ...rest } = Object.fromEntries(new FormData(form));
  const kind = format === "semicolon" ? { format: "csv", dialect: format } : { format };
  return { ...rest, ...range, ...kind, raw: rows === "raw", redact: Boolean(redact) };
}
