import { useProjects } from "../api/projects";
import { capital } from "../format";
import { change, route } from "../route";
import { Assets } from "./Assets";
import { Composer } from "./Composer";
import { Feed } from "./Feed";
import { LiveAgents } from "./LiveAgents";
import { Notes } from "./Notes";
import { Projects } from "./Projects";
import { Tasks } from "./Tasks";

const DRAWERS = { tasks: Tasks, notes: Notes, assets: Assets };
/** A wide window shows the first two at all times. */
const PANELS = ["projects", "feed", ...Object.keys(DRAWERS)];

export default function LineView() {
  const { project, workspace, panel = "feed" } = route.value.params;
  const scope = { project, workspace, projects: useProjects() ?? [] };
  const drawer = Object.hasOwn(DRAWERS, panel) ? (panel as keyof typeof DRAWERS) : "tasks";
  const Drawer = DRAWERS[drawer];
  const title = scope.projects.find((one) => one.id === project)?.name ?? project ?? workspace ?? "Everything";

  function dragged(event: DragEvent) {
    if (event.dataTransfer?.types.includes("Files") && panel !== "assets") change({ panel: "assets" });
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only opens the drawer that a file is dropped on
    <div class="view line" data-panel={panel} data-drawer={drawer} onDragEnter={dragged}>
      <div class="tabs" role="tablist">
        {PANELS.map((name) => (
          <button
            key={name}
            type="button"
            role="tab"
            data-name={name}
            aria-selected={name === panel}
            onClick={() => change({ panel: name }, { replace: true })}
          >
            {capital(name)}
          </button>
        ))}
      </div>
      <aside class="places scrolls">
        <Projects scope={scope} />
        <LiveAgents scope={scope} />
      </aside>
      <section class="feed">
        <Feed scope={scope} title={title} />
        <Composer key={project ?? workspace} scope={scope} />
      </section>
      <aside class="drawer scrolls">
        <Drawer scope={scope} />
      </aside>
    </div>
  );
}
