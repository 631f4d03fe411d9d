// Shows the view that the address names, and keeps the header true.

import { benchView } from "./bench/view.js";
import { address, recall, runLink } from "./common/address.js";
import { fill, h, setText } from "./common/dom.js";
import { timeLeft } from "./common/format.js";
import { mayOperate, onService, service, watchService } from "./common/service.js";
import { setUpTheme } from "./common/theme.js";
import { signOutButton, tokenView } from "./common/token.js";
import { compareView } from "./compare/view.js";
import { runView } from "./run/view.js";
import { startView } from "./start/view.js";

const VIEWS = { bench: benchView, start: startView, compare: compareView, runs: runView };

const main = document.querySelector("main");
const activity = document.getElementById("activity").appendChild(h("a"));
let leaving = new AbortController();

function show() {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  recall();
  const { name, key, query } = address();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  document.title = `${name} · powerrig`;
  const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : missingView;
  fill(main, (signedIn.signal.aborted ? tokenView : view)({ key, query, signal: leaving.signal }));
}

function missingView() {
  return h("p", { class: "empty" }, "There is no such page. Choose one above.");
}

function showService() {
  const [run] = service.queue;
  document.getElementById("offline").hidden = service.isOnline;
  document.getElementById("simulated").hidden = !service.bench?.simulated;
  document.body.classList.toggle("stale", !service.isOnline);
  const { name, role } = service.caller ?? {};
  const hasToken = sessionStorage.getItem("token") !== null;
  const who = name === role ? role : `${name}, ${role}`;
  setText(document.getElementById("caller"), role && hasToken ? `Signed in as ${who}` : "");
  activity.hidden = !run;
  if (run) {
    activity.href = runLink(run.id);
    setText(activity, `● ${run.name}: ${timeLeft(run)}`);
  }
}

setUpTheme(document.getElementById("theme"));
onService(["queue", "bench", "connection", "caller"], undefined, showService);
onService(["caller"], undefined, () => mayOperate() || show());
document.querySelector("header").append(signOutButton());
const signedIn = new AbortController();
addEventListener("unauthorized", () => signedIn.abort());
signedIn.signal.addEventListener("abort", show);
watchService(signedIn.signal);
addEventListener("hashchange", () => {
  show();
  main.focus({ preventScroll: true });
});
show();
