// Finding and picking runs, and the review charts of those that are picked.

import { remember, runLink } from "../common/address.js";
import { api } from "../common/api.js";
import {
  badge,
  button,
  card,
  downloadBlob,
  empty,
  field,
  fill,
  h,
  input,
  row,
  setText,
  table,
  unseen,
} from "../common/dom.js";
import { dateTime } from "../common/format.js";
import { metaBadges, runFilters } from "../common/meta.js";
import { forOperators, onService } from "../common/service.js";
import { action, attempt, every, inTurn, problemLine, whenQuiet } from "../common/tasks.js";
import { runActions } from "../run/actions.js";
import { askToSaveBaseline, baselinesCard } from "../run/gate.js";
import { outcomeBadges } from "../start/queue.js";
import { Charts } from "./charts.js";
import { Difference } from "./difference.js";
import { askToLabelDrive } from "./drive.js";
import { askToEnter, askToUpload } from "./upload.js";

const PAGE = 50;
const LIST_EVERY_MS = 4000;
const SEARCH_AFTER_MS = 200;

export function compareView({ query, signal }) {
  const picked = new Set(query.get("runs")?.split(",").filter(Boolean));
  const [charts, difference] = [
    new Charts(query, signal, () => dropDeleted()),
    new Difference(query, signal),
  ];
  const [list, problem] = [h("div", { class: "tall runs" }, empty("Loading…")), problemLine()];
  const tally = h("span", { class: "row" });
  const dropped = h("p", { class: "muted", role: "status" });
  let [limit, listed] = [PAGE, null];

  const showPicked = () => {
    const clear = () => {
      picked.clear();
      listed = null;
      showPicked();
      showList();
    };
    const saveTable = action(problem, async () => {
      downloadBlob(await api("/table", { query: { run: [...picked] }, as: "blob" }), "table.csv");
    });
    fill(
      tally,
      picked.size > 0 && [
        h("span", {}, `${picked.size} picked`),
        button("Pick none", clear),
        forOperators(button("Save as a baseline", () => askToSaveBaseline([...picked]))),
        button("Table of segments", saveTable),
      ],
    );
    remember({ runs: [...picked].join() });
    charts.show([...picked]);
    difference.show([...picked]);
  };
  const changed = () => {
    charts.show([...picked]);
    return showList();
  };
  const runRow = (run, drives) => {
    const pick = (isPicked) => {
      picked[isPicked ? "add" : "delete"](run.id);
      showPicked();
    };
    const onchange = ({ target }) => pick(target.checked);
    const onDeleted = () => {
      pick(false);
      return showList();
    };
    const box = { type: "checkbox", checked: picked.has(run.id), "aria-label": `Pick ${run.name}` };
    const drive = drives.find((it) => it.runs.includes(run.id));
    const labelDrive = () => askToLabelDrive(run, drives, changed);
    return [
      input(run.id, { ...box, onchange }),
      [
        h("a", { href: runLink(run.id) }, run.name),
        run.tags.map((tag) => h("span", { class: "badge" }, tag)),
        metaBadges(run.meta),
      ],
      run.kind !== "entered" &&
        forOperators(
          button(drive?.name ?? "Name its drive", labelDrive, {
            class: "link",
            name: `drive ${run.id}`,
          }),
        ),
      dateTime(run.created_at),
      [
        outcomeBadges(run),
        [run.simulated && "simulated", run.kind === "entered" && "entered"].map(badge),
      ],
      h("span", { class: "row end tight" }, runActions(run, changed, onDeleted)),
    ];
  };
  const more = button("Show more", () => {
    limit += PAGE;
    showList();
  });
  const showList = inTurn(() =>
    attempt(problem, async () => {
      const [runs, drives] = await Promise.all([
        api("/runs", { query: { ...runFilters(search.value), limit: limit + 1 }, signal }),
        api("/drives", { signal }),
      ]);
      const news = JSON.stringify([
        runs.map((it) => ({ ...it, progress: null, samples: it.samples > 0 })),
        drives,
        search.value,
      ]);
      if (news === listed) return;
      if (listed && [...picked].some((id) => !runs.some((it) => it.id === id))) dropDeleted();
      listed = news;
      const rows = runs.slice(0, limit).map((run) => runRow(run, drives));
      const none = search.value
        ? "No run has all of those words."
        : "There are no runs yet. Start one, or upload a capture.";
      fill(
        list,
        rows.length
          ? table([unseen("pick"), "run", "drive", "created", "state", unseen("actions")], rows, 5)
          : empty(none),
        runs.length > limit && more,
      );
      remember({ search: search.value });
    }),
  );
  const oninput = whenQuiet(SEARCH_AFTER_MS, showList);
  const search = input("search", {
    type: "search",
    value: query.get("search"),
    placeholder: "name, tag, date or build=1.10",
    oninput,
  });

  onService(["runs", "connection"], signal, showList);
  every(LIST_EVERY_MS, signal, showList);
  /** Returns whether a picked run had been deleted. */
  const dropDeleted = async () => {
    const isGone = (id) =>
      api(`/runs/${encodeURIComponent(id)}/revision`, { signal }).then(
        () => false,
        (error) => error.status === 404 && picked.delete(id),
      );
    const count = (await Promise.all([...picked].map(isGone))).filter(Boolean).length;
    if (count && !signal.aborted) {
      setText(
        dropped,
        `${count === 1 ? "A picked run has" : `${count} picked runs have`} been deleted, and left out.`,
      );
      showPicked();
    }
    return count > 0;
  };
  dropDeleted().then((wasShown) => wasShown || signal.aborted || showPicked());
  const uploads = forOperators(
    h(
      "span",
      { class: "row end" },
      button("Upload a capture", askToUpload),
      button("Upload figures", askToEnter),
    ),
  );
  return [
    h("h1", {}, "Compare"),
    card("Runs", row(field("Search", search), tally, uploads), problem, dropped, list),
    card("Difference", difference.element),
    card("Charts", charts.element),
    baselinesCard(signal),
  ];
}
