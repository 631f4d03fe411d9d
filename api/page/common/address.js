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
}
