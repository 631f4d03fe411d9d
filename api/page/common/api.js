// The REST API.

const POLL_DEADLINE_MS = 4000;

/** The message has the cause and the fix. A status of 0 means that nothing answered. */
export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Adds a deadline to a poll's signal, so that a hung service shows as offline. */
export function promptly(signal) {
  return AbortSignal.any([AbortSignal.timeout(POLL_DEADLINE_MS), signal].filter(Boolean));
}

export function apiUrl(path, query = {}) {
  const pairs = Object.entries(query)
    .flatMap(([name, value]) => [value].flat().map((it) => [name, it]))
    .filter(([, value]) => value !== undefined && value !== null && value !== "");
  return `api/v1${path}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/** `as` is how to read the answer: json, text or blob. */
export async function api(path, { method, query, json, body, key, signal, as = "json" } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = {
    ...(json && { "Content-Type": "application/json" }),
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(key && { "Idempotency-Key": key }),
  };
  try {
    const response = await fetch(apiUrl(path, query), {
      method: method ?? (json || body ? "POST" : "GET"),
      headers,
      body: json ? JSON.stringify(json) : body,
      signal,
    });
    if (response.ok) return response.status === 204 ? null : await response[as]();
    if (response.status === 401) dispatchEvent(new Event("unauthorized"));
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `The service failed (${response.status}). See its output.`;
    throw new ApiError(detail, response.status);
  } catch (error) {
    if (error instanceof ApiError || error.name === "AbortError") throw error;
    throw new ApiError("The service did not answer. Check that `rig serve` is running.", 0);
  }
}

const keys = new Map();

/** Asking again after a lost answer gives the run that the first try started. */
export async function startRun(path, json) {
  const request = JSON.stringify([path, json]);
  if (!keys.has(request)) keys.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  await api(path, { json, key: keys.get(request) });
  keys.delete(request);
}
