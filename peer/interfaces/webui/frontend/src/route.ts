/** Where the page is. All of it lies in the address, so that Back and reloading work. */
import { signal } from "@preact/signals";

type Changes = Record<string, string | null | undefined>;

const WRITE_MS = 300;
let writing = 0;

export const embedded = location.pathname === "/embed";
export const route = signal(parsed(location.hash));

function parsed(hash: string) {
  const [path, query] = hash.split("?");
  const params: Partial<Record<string, string>> = Object.fromEntries(new URLSearchParams(query));
  return { view: embedded ? "map" : path.slice(2) || "search", params };
}

export function reread() {
  clearTimeout(writing);
  route.value = parsed(location.hash);
}

export function href(view: string, params: Changes = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => !!pair[1]));
  return query.size ? `#/${view}?${query}` : `#/${view}`;
}

function write() {
  history.replaceState(null, "", href(route.value.view, route.value.params));
}

export function go(view: string, params: Changes = {}) {
  write();
  history.pushState(null, "", href(view, params));
  reread();
}

/** Changes some of this view's parameters. With `replace`, as in typing, it leaves no step for Back. */
export function change(changes: Changes, { replace = false } = {}) {
  const { view, params } = route.value;
  if (!replace) return go(view, { ...params, ...changes });
  // The address follows after a pause: writing it is slow, and Safari refuses to do so often.
  route.value = parsed(href(view, { ...params, ...changes }));
  clearTimeout(writing);
  const here = location.hash; // a link may be followed in the meantime
  writing = setTimeout(() => location.hash === here && write(), WRITE_MS);
}
