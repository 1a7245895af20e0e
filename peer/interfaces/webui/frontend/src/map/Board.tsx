/** One project's checkpoints, with what the next load would take. */
import { type Connection, ConnectionMode } from "@xyflow/react";
import { ChevronLeft, ChevronRight, Flag, Plus, Undo2 } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useQuery } from "../api/query";
import { Button, Empty, Failed, IconButton } from "../parts/bits";
import { Graph } from "../parts/Graph";
import { useKeys } from "../parts/keys";
import { Menu } from "../parts/Menu";
import { act } from "../parts/toast";
import { change, route } from "../route";
import { curationOf, Desk } from "./curation";
import { layOut } from "./layout";
import { NextLoad } from "./NextLoad";
import { edgeTypes, nodeTypes } from "./pieces";
import { CheckpointSessions, SavedSession } from "./SavedSession";

export function Board({ project, chooser }: { project: string; chooser: ComponentChildren }) {
  const { session, checkpoint, budget, links, tree } = route.value.params;
  const { data: board, error } = useQuery("checkpoint", { project });
  const asked = { project, budget: budget ? Number(budget) : null, no_links: links === "no", tree: !!tree };
  const load = useQuery("load", board?.current ? asked : null);
  const picture = useMemo(() => board && layOut(board), [board]);
  const curation = board && curationOf(project, board);
  const [back, forward] = [() => act("back", { project }), () => act("forward", { project })];
  const deselect = () => change({ session: null, checkpoint: null });
  useKeys({ n: () => curation?.create(), u: curation?.undo, "[": back, "]": forward, Escape: deselect });

  function link({ source, target }: Connection) {
    const [one, other] = [source, target].map((id) => board?.checkpoints.find((one) => one.id === id)?.name);
    if (one && other && one !== other) act("link", { one, other, project });
  }

  const listed = board?.checkpoints.find((one) => one.id === checkpoint);
  return (
    <div class="view map">
      <header class="toolbar">
        {chooser}
        {curation && (
          <div class="row end">
            <IconButton Icon={ChevronLeft} label="Go to the checkpoint before" onClick={back} />
            <IconButton Icon={ChevronRight} label="Go to the checkpoint after" onClick={forward} />
            <IconButton Icon={Undo2} label="Undo the last curation" onClick={curation.undo} />
            <Button Icon={Plus} label="New checkpoint" primary onClick={() => curation.create()} />
            <Menu label="More for this project" items={curation.items} />
          </div>
        )}
      </header>
      <Failed error={error} />
      {curation && picture?.nodes.length === 0 && (
        <Empty
          Icon={Flag}
          title="No checkpoints yet"
          action={
            <div class="row wraps">
              <Button label="Choose a template" onClick={curation.chooseTemplate} />
              <Button label="Save the past sessions" onClick={curation.backfill} />
            </div>
          }
        >
          A checkpoint is a named group of sessions. Create one, and each new session starts with what it holds.
        </Empty>
      )}
      {curation && !!picture?.nodes.length && (
        <Desk.Provider value={{ curation, load: load.data }}>
          <Graph
            {...picture}
            {...{ nodeTypes, edgeTypes }}
            minimap
            legible={0.55}
            shape={`${picture.nodes.length} ${picture.focus[0].id}`}
            connectionMode={ConnectionMode.Loose}
            connectionRadius={60}
            onConnect={link}
          />
          <aside class="inspector scrolls">
            {session ? (
              <SavedSession key={session} session={session} onClose={deselect} />
            ) : listed ? (
              <CheckpointSessions checkpoint={listed} onClose={deselect} />
            ) : (
              <NextLoad error={load.error} />
            )}
          </aside>
        </Desk.Provider>
      )}
    </div>
  );
}
