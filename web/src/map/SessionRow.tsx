import { useContext } from "preact/hooks";
import type { Saved } from "../api/shapes";
import { compact } from "../format";
import { colourOf } from "../parts/bits";
import { change, route } from "../route";
import { Desk } from "./curation";

export const DRAGGED = "application/x-peer-session";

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
