import type { Result } from "../api/client";
import { number } from "../format";
import { colourOf } from "../parts/bits";

type Activity = Result<"stats">["days"][number];
export const MEASURES = ["sessions", "prompts", "commands", "edits"] as const;
type Measure = (typeof MEASURES)[number];

const [WEEKS, CELL, LEVELS, RANKED] = [53, 18, 4, 10];

/** The last year, with a square for each day and a column for each week. */
export function Calendar({ days, measure }: { days: Activity[]; measure: Measure }) {
  const counts = new Map(days.map((day) => [day.name, day[measure]]));
  const today = new Date();
  const length = (WEEKS - 1) * 7 + ((today.getDay() + 6) % 7) + 1;
  const cells = Array.from({ length }, (_, index) => {
    const date = new Date(Date.UTC(today.getFullYear(), today.getMonth(), today.getDate() + index + 1 - length));
    const name = date.toISOString().slice(0, 10);
    return { date, name, count: counts.get(name) ?? 0, x: Math.floor(index / 7) * CELL, y: (1 + (index % 7)) * CELL };
  });
  const most = Math.max(1, ...cells.map(({ count }) => count));
  const months = cells.filter(({ date, y, x }) => y === CELL && date.getUTCDate() <= 7 && x < (WEEKS - 1) * CELL);
  return (
    <div class="calendar">
      <svg
        viewBox={`0 0 ${WEEKS * CELL} ${8 * CELL}`}
        role="img"
        aria-label={`${measure} on each day of the last year`}
      >
        {months.map(({ date, x }) => (
          <text key={x} x={x} y={10}>
            {date.toLocaleDateString("en", { month: "short", timeZone: "UTC" })}
          </text>
        ))}
        {cells.map(({ name, count, x, y }) => (
          <rect
            key={name}
            {...{ x, y }}
            width={CELL - 3}
            height={CELL - 3}
            rx={3}
            data-level={Math.ceil(LEVELS * Math.sqrt(count / most))}
          >
            <title>{`${name}: ${number(count)}`}</title>
          </rect>
        ))}
      </svg>
    </div>
  );
}

interface RankingProps {
  title: string;
  rows: Activity[];
  measure: Measure;
  coloured?: boolean;
}

export function Ranking({ title, rows, measure, coloured }: RankingProps) {
  const ranked = rows.toSorted((one, other) => other[measure] - one[measure]).slice(0, RANKED);
  return (
    <section class="card ranking" aria-label={title}>
      <h2>{title}</h2>
      {ranked.map(({ name, [measure]: count }) => (
        <div key={name}>
          <p class="row between">
            <span class="clip">{name || "none"}</span> <span class="muted">{number(count)}</span>
          </p>
          <div class="bar">
            <i
              style={{
                width: `${(100 * count) / (ranked[0][measure] || 1)}%`,
                background: coloured ? colourOf(name) : "",
              }}
            />
          </div>
        </div>
      ))}
      {rows.length > RANKED && <p class="muted">and {rows.length - RANKED} more</p>}
    </section>
  );
}
