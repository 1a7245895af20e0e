import { Waypoints } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { useProjects } from "../api/projects";
import { Chip, Empty, Picker } from "../parts/bits";
import { useKeys } from "../parts/keys";
import { change, embedded, go, route } from "../route";
import { Board } from "./Board";
import { Canvas } from "./Canvas";

export default function MapView() {
  const { project, zoom } = route.value.params;
  const projects = useProjects();
  const whole = zoom === "out" && !embedded;
  const toggle = () => embedded || change({ zoom: whole ? null : "out" });
  useKeys({ z: toggle });
  // The latest project is only where to start: the map must not jump when another becomes the latest.
  useEffect(() => {
    if (!project && projects?.length) change({ project: projects[0].id }, { replace: true });
  }, [project, projects]);

  if (!project) {
    return projects?.length === 0 ? (
      <Empty Icon={Waypoints} title="No projects yet">
        Work with a coding agent in a folder, or create a project on the line.
      </Empty>
    ) : null;
  }
  const chooser = !embedded && (
    <>
      <div class="segments">
        <Chip on={!whole} label="Checkpoints" onClick={() => whole && toggle()} />
        <Chip on={whole} label="Everything" onClick={() => whole || toggle()} />
      </div>
      {!whole && (
        <Picker
          label="Project"
          value={projects?.find(({ name }) => name === project)?.id ?? project}
          options={projects?.map(({ id, label }) => [id, label])}
          onPick={(project) => go("map", { project })}
        />
      )}
    </>
  );
  return whole ? <Canvas chooser={chooser} /> : <Board key={project} project={project} chooser={chooser} />;
}
