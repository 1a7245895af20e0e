import { ChartColumn } from "lucide-preact";
import { useQuery } from "../api/query";
import { capital, compact, counted, number } from "../format";
import { Chip, Empty, Failed, Said } from "../parts/bits";
import { change, route } from "../route";
import { Filter, PERIODS, ProjectFilter } from "../search/Filters";
import { Calendar, MEASURES, Ranking } from "./charts";

function Tile({ value, label, detail }: { value: number; label: string; detail: string }) {
  return (
    <section class="card stack" aria-label={label}>
      <span class="muted">{label}</span>
      <strong class="figure" title={number(value)}>
        {value < 100_000 ? number(value) : compact(value)}
      </strong>
      <small class="muted">{detail}</small>
    </section>
  );
}

export function StatsView() {
  const { project, since, measure: chosen } = route.value.params;
  const { data: stats, error } = useQuery("stats", { project, since }, { everyMs: 30_000 });
  const measure = MEASURES.find((one) => one === chosen) ?? "sessions";
  return (
    <div class="view stats">
      <header class="toolbar">
        <h1>Stats</h1>
        <div class="chips end">
          <ProjectFilter any="All projects" />
          <Filter name="since" any="All time" options={PERIODS} />
        </div>
      </header>
      <Failed error={error} />
      {stats?.sessions === 0 && (
        <Empty Icon={ChartColumn} title="Nothing to count yet">
          {project || since ? "Try a longer time, or all projects." : "Work with a coding agent, and come back."}
        </Empty>
      )}
      {!!stats?.sessions && (
        <div class="scrolls">
          <div class="sheet">
            <div class="tiles">
              <Tile
                value={stats.sessions}
                label="Sessions"
                detail={`${counted(stats.prompts, "prompt")}, ${counted(stats.edits, "edit")}`}
              />
              <Tile
                value={stats.recalls.served}
                label="Recalls served"
                detail={`${number(stats.recalls.injections)} by hooks, ${number(stats.recalls.answers)} on request`}
              />
              <Tile value={stats.recalls.tokens_injected} label="Tokens injected" detail="by hooks on this machine" />
              <Tile value={stats.recalls.tokens_saved} label="Tokens saved" detail="by the output router" />
            </div>
            <section class="card activity">
              <div class="row wraps between">
                <h2>Activity</h2>
                <div class="segments">
                  {MEASURES.map((one) => (
                    <Chip
                      key={one}
                      on={one === measure}
                      label={capital(one)}
                      onClick={() => change({ measure: one })}
                    />
                  ))}
                </div>
              </div>
              <Calendar days={stats.days} measure={measure} />
            </section>
            <div class="rankings">
              <Ranking title="By agent" rows={stats.agents} measure={measure} coloured />
              <Ranking title="By machine" rows={stats.machines} measure={measure} />
              <Ranking title="By project" rows={stats.projects} measure={measure} />
            </div>
            <p class="muted">
              <Said text="Recalls and tokens are estimates, for all projects on this machine. `peer stats --card FILE.svg` makes a card to share." />
            </p>
          </div>
        </div>
      )}
    </div>
  );
}
