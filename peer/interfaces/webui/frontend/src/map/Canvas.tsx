/** Zoomed out: every workspace, project, session, task and result as one tree. */
import { type Edge, Handle, type Node, Position } from "@xyflow/react";
import { stratify, tree } from "d3-hierarchy";
import { CircleCheck, FolderGit2, Layers, ListTodo, MessagesSquare } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Result } from "../api/client";
import { useQuery } from "../api/query";
import { capital } from "../format";
import { Facts, Failed } from "../parts/bits";
import { Graph } from "../parts/Graph";
import { href, route } from "../route";
import { Filter } from "../search/Filters";

type Branch = Result<"ui canvas">["branches"][number];

const [HEIGHT, ROW] = [48, 58];
const KINDS = {
  workspace: { Icon: Layers, x: 0, width: 140 },
  project: { Icon: FolderGit2, x: 190, width: 160 },
  session: { Icon: MessagesSquare, x: 410, width: 270 },
  task: { Icon: ListTodo, x: 730, width: 220 },
  result: { Icon: CircleCheck, x: 1000, width: 220 },
};

function destination({ kind, target }: Branch) {
  if (kind === "workspace") return href("line", { workspace: target });
  if (kind === "project") return href("map", { project: target });
  return kind === "session" ? href("search", { id: target }) : href("line", { panel: "tasks" });
}

function Leaf({ data: branch }: { data: Branch }) {
  const { Icon } = KINDS[branch.kind];
  return (
    <a class="branch" data-kind={branch.kind} href={destination(branch)} title={branch.label} draggable={false}>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <span class="emblem">
        <Icon />
      </span>
      <span class="grow">
        <strong class="clip">{branch.label}</strong>
        <Facts of={branch}>{branch.kind === "session" ? branch.detail : capital(branch.detail)}</Facts>
      </span>
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </a>
  );
}

const nodeTypes = { branch: Leaf };

function layOut(branches: Branch[]) {
  const root = stratify<Branch | null>()
    .id((branch) => branch?.id ?? "root")
    .parentId((branch) => branch && (branch.parent ?? "root"))([null, ...branches]);
  const placed = tree<Branch | null>()
    .nodeSize([ROW, 1])
    .separation((one, other) => (one.parent === other.parent ? 1 : 1.3))(root);
  const [nodes, edges] = [[] as Node[], [] as Edge[]];
  for (const { data, x: y, depth } of placed) {
    if (!data) continue;
    // A task that no session holds stands in the sessions' column, so that no line runs through another's box.
    const { x, width } = Object.values(KINDS)[depth - 1];
    const className = data.kind === "project" ? "notable" : "";
    nodes.push({ id: data.id, type: "branch", className, position: { x, y }, width, height: HEIGHT, data });
    if (data.parent) edges.push({ id: `to ${data.id}`, source: data.parent, target: data.id });
  }
  return { nodes, edges };
}

export function Canvas({ chooser }: { chooser: ComponentChildren }) {
  const sessions = Number(route.value.params.sessions ?? 3);
  const { data, error } = useQuery("ui canvas", { sessions });
  const picture = useMemo(() => data && layOut(data.branches), [data]);
  const focus =
    innerWidth < 640 ? picture?.nodes.filter(({ data }) => /project|session/.test(`${data.kind}`)) : undefined;
  return (
    <div class="view map whole">
      <header class="toolbar">
        {chooser}
        <Filter
          name="sessions"
          any="3 latest sessions"
          options={["10", "30"].map((n) => [n, `${n} latest sessions`])}
        />
      </header>
      <Failed error={error} />
      {picture && (
        <Graph {...picture} nodeTypes={nodeTypes} focus={focus} minimap legible={0.6} onlyRenderVisibleElements />
      )}
    </div>
  );
}
