import { memo } from "preact/compat";
import { useEffect, useRef } from "preact/hooks";
import type { Hit, Origin } from "../api/shapes";
import { Badge, Facts } from "../parts/bits";
import { Highlighted } from "../parts/Highlighted";
import { later } from "../parts/later";
import { change, route } from "../route";

const PassageView = later(() => import("./PassageView"));

export type Found = Origin & Partial<Hit>;

export function show(row?: Found, event = row?.event) {
  if (row) change({ id: row.id, event }, { replace: !!route.value.params.id });
}

/** The words that the search matched, as a hit spells them. */
export function matchedWords({ snippet = "", highlights = [] }: Found): string[] {
  const letters = [...snippet];
  return highlights.map((range) => letters.slice(...range).join(""));
}

interface Props {
  row: Found;
  current: boolean;
  /** The event at which the reader shows this row. */
  event?: string;
}

export const ResultRow = memo(({ row, current, event }: Props) => {
  const summary = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const atOtherPassage = !!event && event !== row.event; // it was clicked, and should stay under the pointer
    if (current && !atOtherPassage) summary.current?.scrollIntoView({ block: "nearest" });
  }, [current]);
  const asTitle = !row.title || row.snippet?.trim() === row.title.trim();
  const snippet = row.snippet && <Highlighted text={row.snippet} ranges={row.highlights ?? []} />;
  // A short prompt or note may be all three: title, snippet and passage.
  const passages = (row.passages ?? []).filter(({ text }) => !asTitle || text.trim() !== row.snippet?.trim());
  return (
    <div class="result" aria-current={current}>
      <button ref={summary} type="button" class="summary" onClick={() => show(row)}>
        <span class="row top">
          <strong class={asTitle ? "grow" : "clip grow"}>
            {(asTitle && snippet) || row.title || `Untitled ${row.kind}`}
          </strong>
          {row.kind !== "session" && <Badge tone="info">{row.kind}</Badge>}
        </span>
        {snippet && !asTitle && passages.length === 0 && <span class="snippet">{snippet}</span>}
        {row.marks.map((mark) => (
          <span key={mark} class="caution">
            {mark}
          </span>
        ))}
        <Facts of={row} />
      </button>
      {passages.map((passage) => (
        <PassageView
          key={passage.event ?? passage.text}
          passage={passage}
          words={matchedWords(row)}
          current={passage.event === event}
          onOpen={() => show(row, passage.event)}
        />
      ))}
    </div>
  );
});
