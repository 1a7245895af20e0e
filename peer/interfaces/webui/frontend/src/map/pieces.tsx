/** What the board is drawn with. */
import { BaseEdge, EdgeLabelRenderer, type EdgeProps, Handle, Position } from "@xyflow/react";
import { Link2, Plus } from "lucide-preact";
import { useContext, useState } from "preact/hooks";
import type { Checkpoint } from "../api/shapes";
import { classes, counted } from "../format";
import { Badge, IconButton } from "../parts/bits";
import { Menu } from "../parts/Menu";
import { act } from "../parts/toast";
import { change } from "../route";
import { Desk } from "./curation";
import { GUTTER, SHOWN_SESSIONS } from "./layout";
import { DRAGGED, latestFirst, SessionRow } from "./SessionRow";

const LANE = -22; // above the stages, where a link passes the columns between its ends

function Stage({ data: { stage, takes, next } }: { data: { stage: string; takes: number; next: boolean } }) {
  const { project } = useContext(Desk).curation;
  return (
    <div class={classes("stage nopan", !takes && "planned", next && "next")}>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <span class="clip grow">{stage}</span>
      {takes > 1 && <span class="muted">{takes} takes</span>}
      <IconButton
        Icon={Plus}
        label={takes ? `Another take of ${stage}` : `Start ${stage}`}
        onClick={() => act("checkpoint take", { stage, project })}
      />
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </div>
  );
}

function Card({ data: { checkpoint } }: { data: { checkpoint: Checkpoint } }) {
  const { curation, load } = useContext(Desk);
  const [{ project }, { id, name, parent, current, sessions }] = [curation, checkpoint];
  const [over, setOver] = useState(false);
  const latest = latestFirst(sessions);
  const shown = latest.length > SHOWN_SESSIONS + 1 ? latest.slice(0, SHOWN_SESSIONS) : latest;

  function dragged(event: DragEvent) {
    if (!event.dataTransfer?.types.includes(DRAGGED)) return;
    event.preventDefault();
    setOver(event.type === "dragover");
    const session = event.type === "drop" && event.dataTransfer.getData(DRAGGED);
    if (session) act("checkpoint move", { session, to: name, project });
  }

  return (
    <section
      class={classes(
        "checkpoint nopan",
        load?.checkpoints.includes(name) && "loaded",
        current && "current",
        over && "over",
      )}
      aria-label={`Checkpoint ${name}`}
      onDragOver={dragged}
      onDragLeave={dragged}
      onDrop={dragged}
    >
      <Handle id="left" type="source" position={Position.Left} title="Drag to another checkpoint to link them" />
      <Handle id="right" type="source" position={Position.Right} title="Drag to another checkpoint to link them" />
      <Handle id="below" type="source" position={Position.Bottom} isConnectable={false} />
      <header class="row">
        <button type="button" class="clip grow" title="Make current" onClick={() => act("goto", { name, project })}>
          {parent ? name.slice(parent.length + 1) : name}
        </button>
        {current && <Badge tone="good">current</Badge>}
        <Menu label={`Change ${name}`} items={curation.checkpointItems(checkpoint)} />
      </header>
      {shown.map((saved) => (
        <SessionRow key={saved.id} saved={saved} />
      ))}
      {shown.length < sessions.length && (
        <button type="button" class="saved muted" onClick={() => change({ checkpoint: id, session: null })}>
          All {counted(sessions.length, "session")}
        </button>
      )}
      {sessions.length === 0 && (
        <button type="button" class="saved muted" onClick={() => curation.saveInto(name)}>
          Save or drag a session here
        </button>
      )}
    </section>
  );
}

function Child({ sourceX, sourceY, targetX, targetY }: EdgeProps) {
  return <BaseEdge path={`M${sourceX} ${sourceY} V${targetY - 6} q0 6 6 6 H${targetX}`} />;
}

function Link({ sourceX, sourceY, targetX, targetY, data }: EdgeProps) {
  const { one, other, span } = data as { one: Checkpoint; other: Checkpoint; span: number };
  const { project } = useContext(Desk).curation;
  const [out, into] = [sourceX + GUTTER / 2 - 4, targetX - GUTTER / 2 + 4];
  const [middle, x, y] = span > 1 ? [`V${LANE} H${into}`, (out + into) / 2, LANE] : ["", out, (sourceY + targetY) / 2];
  return (
    <>
      <BaseEdge path={`M${sourceX} ${sourceY} H${out} ${middle} V${targetY} H${targetX}`} />
      <EdgeLabelRenderer>
        <span class="on-edge link nopan" style={{ translate: `${x}px ${y}px` }}>
          <IconButton
            Icon={Link2}
            label={`Unlink ${one.name} and ${other.name}`}
            onClick={() => act("unlink", { one: one.name, other: other.name, project })}
          />
        </span>
      </EdgeLabelRenderer>
    </>
  );
}

export const nodeTypes = { stage: Stage, checkpoint: Card };
export const edgeTypes = { child: Child, link: Link };
