import type { FunctionComponent } from "preact";
import { lazy, Suspense } from "preact/compat";

const AFTER_FIRST_PAINT_MS = 400;

/** A component that the first paint does not wait for. It is fetched soon after, while the peer is surely there. */
export function later<P extends object>(load: () => Promise<{ default: FunctionComponent<P> }>) {
  const Loaded = lazy(load) as FunctionComponent<P>;
  setTimeout(load, AFTER_FIRST_PAINT_MS);
  return (props: P) => (
    <Suspense fallback={null}>
      <Loaded {...props} />
    </Suspense>
  );
}
