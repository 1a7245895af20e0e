import { memo } from "preact/compat";
import { useEffect, useRef } from "preact/hooks";
import type { Result } from "../api/client";
import type { Origin } from "../api/shapes";
import { Badge, Facts } from "../parts/bits";
import { Highlighted } from "../parts/Highlighted";
import { change, route } from "../route";

export type Found = Origin & Partial<Result<"search">["hits"][number]>;

export function show(row?: Found) {
  if (row) change({ id: row.id, event: row.event }, { replace: !!route.value.params.id });
}

export const ResultRow = memo(({ row, current }: { row: Found; current: boolean }) => {
  const box = useRef<HTMLButtonElement>(null);
  useEffect(() => void (current && box.current?.scrollIntoView({ block: "nearest" })), [current]);
  const asTitle = !row.title || row.snippet?.trim() === row.title.trim();
  const snippet = row.snippet && <Highlighted text={row.snippet} ranges={row.highlights ?? []} />;
  return (
    <button ref={box} type="button" class="result" aria-current={current} onClick={() => show(row)}>
      <span class="row top">
        <strong class={asTitle ? "grow" : "clip grow"}>
          {(asTitle && snippet) || row.title || `Untitled ${row.kind}`}
        </strong>
        {row.kind !== "session" && <Badge tone="info">{row.kind}</Badge>}
      </span>
      {snippet && !asTitle && <span class="snippet">{snippet}</span>}
      {row.marks.map((mark) => (
        <span key={mark} class="caution">
          {mark}
        </span>
      ))}
      <Facts of={row} />
    </button>
  );
});
