import type { FunctionComponent } from "preact";
import { lazy, Suspense } from "preact/compat";
import { embedded } from "../route";

const AFTER_FIRST_PAINT_MS = 400;

/** A component that the first paint does not wait for. It is fetched soon after, while the peer is surely there. */
export function later<P extends object>(load: () => Promise<{ default: FunctionComponent<P> }>) {
  const Loaded = lazy(load) as FunctionComponent<P>;
  if (!embedded) setTimeout(load, AFTER_FIRST_PAINT_MS); // the embedded map leads to no other view
  return (props: P) => (
    <Suspense fallback={null}>
      <Loaded {...props} />
    </Suspense>
  );
}
