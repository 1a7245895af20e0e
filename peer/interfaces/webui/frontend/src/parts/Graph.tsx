/** A picture that pans and zooms. Each view brings its own nodes, already placed. */
import { Background, MiniMap, type Node, Panel, ReactFlow, type ReactFlowProps, useReactFlow } from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-preact";
import { useEffect, useMemo } from "preact/hooks";
import { IconButton } from "./bits";
import { useKeys } from "./keys";

const FIT = { padding: "32px", maxZoom: 1.2 } as const;

interface Props extends ReactFlowProps {
  minimap?: boolean;
  /** The first sight is never smaller than this, so that it can be read. */
  legible?: number;
  /** The nodes to start at; by default, all. */
  focus?: Node[];
  /** The picture is fitted afresh when this changes. */
  shape?: string | number;
}

function Zoom({ legible, focus, shape }: Props) {
  const { zoomIn, zoomOut, fitView } = useReactFlow();
  const [closer, further, fit] = [() => zoomIn(), () => zoomOut(), () => fitView({ ...FIT, duration: 200 })];
  useKeys({ "+": closer, "=": closer, "-": further, 0: fit });
  useEffect(() => void fitView({ ...FIT, minZoom: legible, nodes: focus }), [shape]);
  return (
    <Panel position="bottom-left" className="zoom">
      <IconButton Icon={Minus} label="Zoom out" onClick={further} />
      <IconButton Icon={Plus} label="Zoom in" onClick={closer} />
      <IconButton Icon={Maximize} label="Fit" onClick={fit} />
    </Panel>
  );
}

export function Graph({ minimap, legible, focus, shape, nodes, ...rest }: Props) {
  // A node that comes anew without a measure is left out of fitting, and loses its lines for a frame.
  const sized = useMemo(
    () => nodes?.map((node) => ({ ...node, measured: { width: node.width, height: node.height } })),
    [nodes],
  );
  return (
    <div class="graph">
      <ReactFlow
        nodes={sized}
        fitView
        fitViewOptions={{ ...FIT, minZoom: legible, nodes: focus }}
        minZoom={0.05}
        nodesDraggable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnDoubleClick={false}
        deleteKeyCode={null}
        panActivationKeyCode={null}
        attributionPosition="top-right"
        {...rest}
      >
        <Background gap={22} size={1.4} />
        <Zoom {...{ legible, focus, shape }} />
        {minimap && (
          <MiniMap pannable zoomable width={160} height={110} nodeClassName={(node) => node.className ?? ""} />
        )}
      </ReactFlow>
    </div>
  );
}
