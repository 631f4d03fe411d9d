// The REST API.

const POLL_DEADLINE_MS = 4000;
const REPEAT_MS = 1500;

/** The message has the cause and the fix. A status of 0 means that nothing answered. */
export class ApiError extends Error {
  /** With a `remedy`, the message is only the cause, and the page names its own control. */
  constructor(message, status, { field, remedy, cause } = {}) {
    super(remedy ? cause : message);
    Object.assign(this, { status, field, remedy });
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
export async function api(path, { method, query, json, key, signal, as = "json" } = {}) {
  const headers = {
    ...(json && { "Content-Type": "application/json" }),
    ...(key && { "Idempotency-Key": key }),
    ...authorization(),
  };
  try {
    const response = await fetch(apiUrl(path, query), {
      method: method ?? (json ? "POST" : "GET"),
      headers,
      body: json && JSON.stringify(json),
      signal,
    });
    if (response.ok) return response.status === 204 ? null : await response[as]();
    throw refusal(response.status, await response.json().catch(() => ({})));
  } catch (error) {
    throw error instanceof ApiError || error.name === "AbortError" ? error : silence();
  }
}

/** Posts a form of files. Unlike fetch, it can tell `onProgress` the share that is sent. */
export function upload(path, { body, query, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", apiUrl(path, query));
    for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : reject(refusal(request.status, request.response ?? {}));
    request.onerror = () => reject(silence());
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

const keys = new Map();

/** Asking again after a lost answer, or at once as in a double click, gives the same run. */
export async function startRun(path, json) {
  const request = JSON.stringify([path, json]);
  if (!keys.has(request)) keys.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const run = await api(path, { json, key: keys.get(request) });
  setTimeout(() => keys.delete(request), REPEAT_MS);
  return run;
}

function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function refusal(status, problem) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  const detail = problem.detail ?? `The service failed (${status}). See its output.`;
  return new ApiError(detail, status, problem);
}

function silence() {
  return new ApiError("The service did not answer. Check that it is running.", 0);
}
