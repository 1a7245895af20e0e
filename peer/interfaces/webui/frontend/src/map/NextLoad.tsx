import { Copy, Flag } from "lucide-preact";
import { useContext } from "preact/hooks";
import type { Failure } from "../api/client";
import type { Saved } from "../api/shapes";
import { classes, number } from "../format";
import { Chip, copy, Empty, Failed, IconButton } from "../parts/bits";
import { change, route } from "../route";
import { Desk } from "./curation";
import { SessionRows } from "./SessionRow";

function Group({ title, sessions }: { title: string; sessions: Saved[] }) {
  return sessions.length ? (
    <section aria-label={title}>
      <h3 class="heading">
        {title} · {sessions.length}
      </h3>
      <SessionRows sessions={sessions} />
    </section>
  ) : null;
}

export function NextLoad({ error }: { error?: Failure }) {
  const { load, curation } = useContext(Desk);
  const { budget, links, tree } = route.value.params;
  if (!curation.names.length)
    return (
      <Empty Icon={Flag} title="Nothing to load yet">
        Start the first stage with its `+`.
      </Empty>
    );
  const flags = [budget && `--budget ${Number(budget)}`, links && "--no-links", tree && "--tree"].filter(Boolean);
  return (
    <>
      <div class="row between">
        <h2>Next load</h2>
        <IconButton Icon={Copy} label="Copy the command" onClick={() => copy(["peer load", ...flags].join(" "))} />
      </div>
      {load && (
        <div class="stack">
          <p>
            <strong class="figure">{number(load.tokens)}</strong>{" "}
            <span class="muted">of {number(load.budget)} tokens</span>
          </p>
          <div class={classes("budget", load.over_budget && "over")}>
            {load.sessions.map(({ id, title, tokens }) => (
              <i key={id} title={title} style={{ width: `${(100 * tokens) / load.budget}%` }} />
            ))}
          </div>
          <p class="muted">From {load.checkpoints.join(", ")}</p>
          {load.over_budget && <p class="caution">This session alone is over the budget.</p>}
        </div>
      )}
      <div class="chips">
        <input
          class="chip"
          type="number"
          min={1}
          aria-label="Try a budget"
          placeholder="Try a budget"
          value={budget ?? ""}
          onInput={(event) => change({ budget: event.currentTarget.value }, { replace: true })}
        />
        <Chip on={!links} label="Links" onClick={() => change({ links: links ? null : "no" })} />
        <Chip on={!!tree} label="Children" onClick={() => change({ tree: tree ? null : "yes" })} />
      </div>
      <Failed error={error} />
      {load && (
        <>
          {load.sessions.length === 0 && <p class="muted">Nothing is loaded yet. Save a session to one of these.</p>}
          <Group title="Packed, oldest first" sessions={load.sessions} />
          <Group title="Left out for the budget" sessions={load.omitted} />
          <Group title="Skipped" sessions={load.skipped} />
        </>
      )}
    </>
  );
}
