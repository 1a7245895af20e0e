/** The one stream on which the page hears that something has changed. */
import { effect, signal } from "@preact/signals";
import { call, Failure, listen } from "./client";
import { pass, reenter } from "./pass";

const RETRY_MS = 700;
const LEASE_MS = 30 * 60_000;

export const connection = signal<"live" | "away" | "refused">("live");
/** A browser allows one server six connections over all tabs, so a hidden tab holds none. */
export const visible = signal(!document.hidden);
/** Each is called when anything in the memory may have changed. */
export const watchers = new Set<() => void>();

export function announce() {
  for (const watcher of watchers) watcher();
}

async function renewLease() {
  const { key, project } = await call("ui lease", {});
  Object.assign(pass, { key, project });
}

async function stayInTouch(signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      await renewLease();
      const ready = () => {
        connection.value = "live";
        announce();
      };
      await listen("/v1/events?changes=true&kind=broadcast", { method: "GET", signal }, { ready, changed: announce });
    } catch (error) {
      if (error instanceof Failure && error.status === 401) {
        connection.value = "away";
        const admitted = await reenter().catch(() => null);
        if (admitted) continue;
        if (admitted === false) {
          connection.value = "refused";
          return;
        }
      }
    }
    if (!signal.aborted) connection.value = "away";
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

export function connect() {
  document.addEventListener("visibilitychange", () => {
    visible.value = !document.hidden;
  });
  setInterval(() => renewLease().catch(() => {}), LEASE_MS);
  effect(() => {
    const stop = new AbortController();
    if (visible.value) stayInTouch(stop.signal);
    return () => stop.abort();
  });
}
