import { useContext, useState } from "preact/hooks";
import type { Saved } from "../api/shapes";
import { compact } from "../format";
import { Button, colourOf } from "../parts/bits";
import { change, route } from "../route";
import { Desk } from "./curation";

export const DRAGGED = "application/x-peer-session";
const PAGE = 40;

export const latestFirst = (sessions: Saved[]) =>
  sessions.toSorted((one, other) => Date.parse(other.time) - Date.parse(one.time));

/** A saved session, and what the next load does with it. It can be dragged to another checkpoint. */
export function SessionRow({ saved }: { saved: Saved }) {
  const { load } = useContext(Desk);
  const packed = load?.sessions.find(({ id }) => id === saved.id);
  const omitted = load?.omitted.some(({ id }) => id === saved.id);
  const fate = packed ? "packed" : saved.skipped ? "skipped" : omitted ? "omitted" : "apart";
  return (
    <button
      type="button"
      class="saved"
      data-fate={fate}
      aria-current={route.value.params.session === saved.id}
      title={`${saved.title}\n${saved.agent} on ${saved.machine}`}
      draggable
      onDragStart={(event) => event.dataTransfer?.setData(DRAGGED, saved.id)}
      onClick={() => change({ session: saved.id })}
    >
      <i class="dot" style={{ background: colourOf(saved.agent ?? "") }} />
      <span class="clip grow">{saved.title || saved.id}</span>
      <small>{packed ? compact(packed.tokens) : { skipped: "skipped", omitted: "no room" }[fate as string]}</small>
    </button>
  );
}

export function SessionRows({ sessions }: { sessions: Saved[] }) {
  const [limit, setLimit] = useState(PAGE);
  return (
    <div>
      {sessions.slice(0, limit).map((saved) => (
        <SessionRow key={saved.id} saved={saved} />
      ))}
      {sessions.length > limit && <Button label="Show more" onClick={() => setLimit(limit * 3)} />}
    </div>
  );
}
