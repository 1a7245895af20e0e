/** This machine, and its link to each of the others. */
import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps, Handle, type Node, Position } from "@xyflow/react";
import { Inbox, Laptop, type LucideIcon, Server, Users } from "lucide-preact";
import type { Result } from "../api/client";
import { classes, counted, number } from "../format";
import { Time } from "../parts/bits";
import { Graph } from "../parts/Graph";

type Look = { name: string; detail: string; Icon: LucideIcon; state: "here" | "linked" | "away" };
type Traffic = { via: string; last: string | null; out: number; back: number };
type Other = { id: string; look: Look; traffic: Traffic };
type Mailbox = Result<"mailbox list">["mailboxes"][number];

const SIZE = { width: 170, height: 64 };

function Box({ data: { name, detail, Icon, state } }: { data: Look }) {
  return (
    <div class={classes("machine", state)}>
      <Handle type="source" position={Position.Top} isConnectable={false} />
      <Handle type="target" position={Position.Top} isConnectable={false} />
      <span class="emblem">
        <Icon />
      </span>
      <span class="grow">
        <strong class="clip" title={name}>
          {name}
        </strong>
        <small class="clip muted">{detail}</small>
      </span>
    </div>
  );
}

function Wire({ sourceX, sourceY, targetX, targetY, data }: EdgeProps) {
  const { via, last, out, back } = data as Traffic;
  const backlog = [out && `${number(out)} to send`, back && `${number(back)} to receive`].filter(Boolean).join(", ");
  return (
    <>
      <BaseEdge path={`M${sourceX} ${sourceY} L${targetX} ${targetY}`} />
      <EdgeLabelRenderer>
        <span class="on-edge wire" style={{ translate: `${(sourceX + targetX) / 2}px ${(sourceY + targetY) / 2}px` }}>
          <span>
            <strong>{via}</strong> {last && <Time at={last} />}
          </span>
          <span class={backlog ? "behind" : "muted"}>{backlog || "no backlog"}</span>
        </span>
      </EdgeLabelRenderer>
    </>
  );
}

const [nodeTypes, edgeTypes] = [{ box: Box }, { wire: Wire }];

function machine(peer: Result<"status">["peers"][number]): Other {
  const state = peer.linked ? "linked" : "away";
  const via = peer.via.split(" ")[0] || "relayed";
  return {
    id: peer.device,
    look: { name: peer.name, detail: state, state, Icon: !peer.own ? Users : via === "ssh" ? Server : Laptop },
    traffic: { via, last: peer.last_exchange, out: peer.to_send, back: peer.to_receive },
  };
}

/** Its backlog is that of the member who is furthest behind. */
function mailbox({ location, error, bundles, last_visit, members }: Mailbox): Other {
  const most = (owed: "to_send" | "to_receive") => Math.max(0, ...members.map((member) => member[owed]));
  return {
    id: location,
    look: { name: location, detail: error || counted(bundles, "bundle"), state: "away", Icon: Inbox },
    traffic: { via: "mailbox", last: last_visit, out: most("to_send"), back: most("to_receive") },
  };
}

export function Mesh({ status, mailboxes }: { status: Result<"status">; mailboxes: Mailbox[] }) {
  const others = [...status.peers.map(machine), ...mailboxes.map(mailbox)];
  const here: Look = { name: status.name, detail: counted(status.sessions, "session"), Icon: Laptop, state: "here" };
  const nodes: Node[] = [{ id: "here", type: "box", position: { x: 0, y: 0 }, data: here, ...SIZE }];
  const edges: Edge[] = [];
  const radius = Math.max(240, others.length * 45);
  const spread = innerWidth < 640 && others.length === 2 ? 0.6 : 1.4;
  for (const [index, { id, look, traffic }] of others.entries()) {
    const angle = 2 * Math.PI * (index / Math.max(others.length, 3) + (others.length > 1 ? 1 / 12 : 0));
    const position = {
      x: spread * radius * Math.cos(angle),
      y: (others.length > 2 ? 1.1 : 2) * radius * Math.sin(angle),
    };
    nodes.push({ id, type: "box", position, data: look, ...SIZE });
    edges.push({ id: `to ${id}`, type: "wire", source: "here", target: id, className: look.state, data: traffic });
  }
  return <Graph {...{ nodes, edges, nodeTypes, edgeTypes }} shape={nodes.length} />;
}
