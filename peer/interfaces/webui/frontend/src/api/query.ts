import { useLayoutEffect, useState } from "preact/hooks";
import { call, type Failure, type Given, type Name, type Result } from "./client";
import { watchers } from "./connection";

/** A slow answer is asked for less often, so that a busy agent cannot make the page hog the peer. */
const REST_FACTOR = 4;

export interface Answer<T> {
  data?: T;
  error?: Failure;
  /** The data answers earlier arguments. */
  stale: boolean;
}

interface Options {
  /** For an answer that also changes with time alone. */
  everyMs?: number;
}

/** Keeps an operation's result up to date. With `null` for arguments it asks nothing. */
export function useQuery<N extends Name>(name: N, given: Given<N> | null, options: Options = {}): Answer<Result<N>> {
  const asked = JSON.stringify(given);
  const [state, setState] = useState<{ asked?: string; data?: Result<N>; error?: Failure }>({});

  useLayoutEffect(() => {
    if (!given) return setState({});
    const stop = new AbortController();
    let [busy, due] = [false, false];

    async function ask(given: Given<N>) {
      due = busy;
      if (busy || stop.signal.aborted) return;
      busy = true;
      const began = performance.now();
      try {
        const data = await call(name, given, stop.signal);
        if (!stop.signal.aborted) setState({ asked, data });
      } catch (caught) {
        const error = caught as Failure;
        const outOfTouch = !error.status || error.status === 401; // the banner says so, and what is shown stays
        if (!stop.signal.aborted && !outOfTouch) setState({ asked, error });
      }
      await new Promise((resolve) => setTimeout(resolve, Math.min((performance.now() - began) * REST_FACTOR, 5000)));
      busy = false;
      if (due) ask(given);
    }

    const watcher = () => ask(given);
    const timer = options.everyMs && setInterval(() => document.hidden || ask(given), options.everyMs);
    watchers.add(watcher);
    ask(given);
    return () => {
      stop.abort();
      watchers.delete(watcher);
      clearInterval(timer);
    };
  }, [name, asked]);

  return given ? { data: state.data, error: state.error, stale: state.asked !== asked } : { stale: false };
}
