/** This machine, and its link to each of the others. */
import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps, Handle, type Node, Position } from "@xyflow/react";
import { Inbox, Laptop, type LucideIcon, Server, Users } from "lucide-preact";
import type { Result } from "../api/client";
import { classes, counted, number } from "../format";
import { Time } from "../parts/bits";
import { Graph } from "../parts/Graph";

type Look = { name: string; detail: string; Icon: LucideIcon; state: "here" | "linked" | "away" };
type Traffic = { via: string; last: string | null; out: number; back: number };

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

export function Mesh({
  status,
  mailboxes,
}: {
  status: Result<"status">;
  mailboxes: Result<"mailbox list">["mailboxes"];
}) {
  const others: { id: string; look: Look; traffic: Traffic }[] = [
    ...status.peers.map((peer) => ({
      id: peer.device,
      look: {
        name: peer.name,
        detail: peer.linked ? "linked" : "away",
        Icon: !peer.own ? Users : peer.via.startsWith("ssh") ? Server : Laptop,
        state: peer.linked ? ("linked" as const) : ("away" as const),
      },
      traffic: {
        via: peer.via.split(" ")[0] || "relayed",
        last: peer.last_exchange,
        out: peer.to_send,
        back: peer.to_receive,
      },
    })),
    ...mailboxes.map((box) => ({
      id: box.location,
      look: {
        name: box.location,
        detail: box.error || counted(box.bundles, "bundle"),
        Icon: Inbox,
        state: "away" as const,
      },
      traffic: { via: "mailbox", last: box.last_visit, out: 0, back: 0 },
    })),
  ];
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
