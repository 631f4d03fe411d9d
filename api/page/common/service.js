// What every view knows of the service: whether it answers, its bench, and its queue.

import { ApiError, api, promptly } from "./api.js";
import { every, inTurn } from "./tasks.js";

const QUEUE_EVERY_MS = 1000;
const BENCH_EVERY_MS = 5000;

const events = new EventTarget();
let benchReadMs = -Infinity;

export const service = { isOnline: true, bench: null, queue: [], caller: null };

export function mayOperate() {
  return service.caller?.role !== "reader";
}

/** Disables controls that change something, if the token may only read. */
export function forOperators(element) {
  if (element && !mayOperate()) {
    const controls = element.querySelectorAll("button, input, select, textarea");
    for (const control of controls.length ? controls : [element])
      Object.assign(control, { disabled: true, title: "Your token may only read." });
  }
  return element;
}

/** The events are `connection`, `caller`, `bench`, `queue`, and `runs` when one joins or leaves it. */
export function onService(names, signal, listener) {
  for (const name of names) events.addEventListener(name, listener, { signal });
}

export function watchService(signal) {
  every(QUEUE_EVERY_MS, signal, async () => {
    if (!service.caller) await refresh("caller", "/caller", promptly());
    await refreshQueue();
    // Reading the outputs pauses a Quarch's stream, so it is not repeated during a run.
    const isDue =
      performance.now() - benchReadMs > BENCH_EVERY_MS && service.queue[0]?.state !== "running";
    if (service.isOnline && (isDue || benchReadMs === -Infinity)) {
      benchReadMs = performance.now();
      refreshBench();
    }
  });
}

export const refreshQueue = inTurn(async () => {
  const ids = () => service.queue.map((run) => run.id).join();
  const before = ids();
  await refresh("queue", "/bench/queue", promptly());
  if (ids() === before) return;
  events.dispatchEvent(new Event("runs"));
  if (service.queue[0]?.state !== "running") benchReadMs = -Infinity; // a limit may have tripped
});

export const refreshBench = inTurn(() => refresh("bench", "/bench"));

async function refresh(name, path, signal) {
  let isOnline = true;
  try {
    const fresh = await api(path, { signal });
    if (JSON.stringify(fresh) !== JSON.stringify(service[name])) {
      service[name] = fresh;
      events.dispatchEvent(new Event(name));
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    isOnline = error.status === 401;
    benchReadMs = -Infinity;
  }
  if (isOnline !== service.isOnline) {
    service.isOnline = isOnline;
    events.dispatchEvent(new Event("connection"));
  }
}
