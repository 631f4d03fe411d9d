// The address holds each view's state, like #/runs/ID?from=1&to=2, so that it can be shared.

export function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, key] = path.split("/");
  return { name: name || "bench", key, query: new URLSearchParams(query) };
}

export function runLink(id) {
  return `#/runs/${id}`;
}

/** Empty values are left out. A `step` is one that the Back button undoes. */
export function remember(values, { step = false } = {}) {
  const { query } = address();
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined || value === null || value === "") query.delete(name);
    else query.set(name, value);
  }
  const hash = (location.hash.split("?")[0] || "#/bench") + (query.size ? `?${query}` : "");
  if (hash !== location.hash) history[step ? "pushState" : "replaceState"](null, "", hash);
  sessionStorage.setItem(`address ${hash.split("?")[0]}`, hash);
}

/** A plain link to Start or Compare leads back to the choices that were last made there. */
export function recall() {
  const last = sessionStorage.getItem(`address ${location.hash}`);
  if (last && ["start", "compare"].includes(address().name)) history.replaceState(null, "", last);
}

/** Makes a control keep its value across views and reloads. A tick holds in every tab. */
export function kept(key, control) {
  const storage = control.type === "checkbox" ? localStorage : sessionStorage;
  const property = control.type === "checkbox" ? "checked" : "value";
  const stored = storage.getItem(`control ${key}`);
  if (stored !== null) control[property] = JSON.parse(stored);
  control.addEventListener("input", () =>
    storage.setItem(`control ${key}`, JSON.stringify(control[property])),
  );
  return control;
}
