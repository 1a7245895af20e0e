import { useEffect, useState } from "preact/hooks";
import { Failure, type Result, stream } from "../api/client";
import { connection, visible, watchers } from "../api/connection";

type Reading = Result<"ui read">;

/** Follows a session, note or message for as long as it is shown. */
export function useReading(id: string) {
  const [state, setState] = useState<{ reading?: Reading; error?: Failure }>({});
  const wanted = connection.value === "live" && visible.value;
  const [attempt, setAttempt] = useState(0);

  // What is missing may still be on its way from another machine, or into the index.
  useEffect(() => {
    const retry = () => setAttempt((count) => count + 1);
    if (state.error) watchers.add(retry);
    return () => void watchers.delete(retry);
  }, [state.error]);

  useEffect(() => {
    if (!wanted) return;
    const stop = new AbortController();
    const result = (next: Reading) =>
      setState(({ reading }) => ({
        reading: { ...next, steps: (reading?.steps ?? []).slice(0, next.keep).concat(next.steps) },
      }));
    stream("ui read", { id }, { result }, stop.signal).catch((error) => {
      if (error instanceof Failure && error.status && error.status !== 401) setState({ error });
    });
    return () => stop.abort();
  }, [id, wanted, attempt]);

  return state;
}
