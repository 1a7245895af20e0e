/** Where the checkpoints go: a column for each stage, its takes below one another, and children indented. */
import type { Edge, Node } from "@xyflow/react";
import type { Result } from "../api/client";
import type { Checkpoint } from "../api/shapes";

export const SHOWN_SESSIONS = 5;
const COLUMNS_IN_SIGHT = 4;
export const GUTTER = 44;
const [WIDTH, PLANNED_WIDTH, INDENT, GAP, STAGE_HEIGHT, HEAD, ROW] = [236, 132, 22, 22, 30, 52, 30];

const heightOf = ({ sessions }: Checkpoint) => HEAD + ROW * Math.min(Math.max(sessions.length, 1), SHOWN_SESSIONS + 1);

/** As many columns as can be read at once, around the current checkpoint. */
function around(nodes: Node[]): Node[] {
  const columns = nodes.filter(({ type }) => type === "stage").map(({ position }) => position.x);
  const here = nodes.find(({ data }) => (data.checkpoint as Checkpoint | undefined)?.current)?.position.x ?? 0;
  const wanted = columns.findLastIndex((x) => x <= here) - COLUMNS_IN_SIGHT + 2;
  const first = Math.max(0, Math.min(wanted, columns.length - COLUMNS_IN_SIGHT));
  return nodes.filter(
    ({ position: { x } }) => x >= columns[first] && x < (columns[first + COLUMNS_IN_SIGHT] ?? Infinity),
  );
}

export function layOut({ checkpoints, stages, next_stage }: Result<"checkpoint">) {
  const [nodes, edges, columns] = [[] as Node[], [] as Edge[], new Map<string, number>()];
  const roots = checkpoints.filter((one) => !one.parent);
  // The stages still ahead come last, so that they do not stand between the checkpoints.
  const reached = stages.findLastIndex((stage) => roots.some((one) => one.stage.toLowerCase() === stage.toLowerCase()));
  const order = [...stages.slice(0, reached + 1), ...roots.map((one) => one.stage), ...stages];
  const names = new Map(order.map((name) => [name.toLowerCase(), name]));
  let x = 0;

  for (const [column, [key, stage]] of [...names].entries()) {
    const takes = roots.filter((one) => one.stage.toLowerCase() === key);
    const width = takes.length ? WIDTH : PLANNED_WIDTH;
    const data = { stage, takes: takes.length, next: stage === next_stage };
    nodes.push({ id: `stage ${column}`, type: "stage", position: { x, y: 0 }, width, height: STAGE_HEIGHT, data });
    if (column) edges.push({ id: `to stage ${column}`, source: `stage ${column - 1}`, target: `stage ${column}` });
    let y = STAGE_HEIGHT + GAP;

    const place = (checkpoint: Checkpoint, depth: number) => {
      const [{ id, name, loaded }, indent, height] = [checkpoint, Math.min(depth, 3) * INDENT, heightOf(checkpoint)];
      const box = { position: { x: x + indent, y }, width: WIDTH - indent, height };
      nodes.push({ id, type: "checkpoint", className: loaded ? "notable" : "", data: { checkpoint }, ...box });
      columns.set(name, column);
      y += height + GAP;
      for (const child of checkpoints.filter((one) => one.parent === name)) {
        const ends = { source: id, sourceHandle: "below", target: child.id, targetHandle: "left" };
        edges.push({ id: `to ${child.id}`, type: "child", ...ends });
        place(child, depth + 1);
      }
    };
    for (const take of takes) place(take, 0);
    x += width + GUTTER;
  }

  const ordered = nodes.flatMap(({ data }) => (data.checkpoint as Checkpoint | undefined) ?? []);
  for (const [index, one] of ordered.entries()) {
    for (const other of ordered.slice(index).filter(({ name }) => one.links.includes(name))) {
      const span = (columns.get(other.name) ?? 0) - (columns.get(one.name) ?? 0);
      const ends = { source: one.id, sourceHandle: "right", target: other.id, targetHandle: span ? "left" : "right" };
      edges.push({ id: `${one.id} ${other.id}`, type: "link", data: { one, other, span }, ...ends });
    }
  }
  return { nodes, edges, focus: around(nodes) };
}
