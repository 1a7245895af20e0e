/** Where the page is. All of it lies in the address, so that Back and reloading work. */
import { signal } from "@preact/signals";

type Changes = Record<string, string | null | undefined>;

export const embedded = location.pathname === "/embed";
export const route = signal(read());

function read() {
  const [path, query] = location.hash.split("?");
  const params: Partial<Record<string, string>> = Object.fromEntries(new URLSearchParams(query));
  return { view: embedded ? "map" : path.slice(2) || "search", params };
}

export function reread() {
  route.value = read();
}

export function href(view: string, params: Changes = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => !!pair[1]));
  return query.size ? `#/${view}?${query}` : `#/${view}`;
}

export function go(view: string, params: Changes = {}) {
  history.pushState(null, "", href(view, params));
  reread();
}

/** Changes some of this view's parameters. Typing leaves no steps for Back to walk through. */
export function change(changes: Changes, { replace = false } = {}) {
  const { view, params } = route.value;
  history[replace ? "replaceState" : "pushState"](null, "", href(view, { ...params, ...changes }));
  reread();
}
