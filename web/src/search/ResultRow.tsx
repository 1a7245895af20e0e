import { useEffect, useRef } from "preact/hooks";
import type { Result } from "../api/client";
import type { Origin } from "../api/shapes";
import { Badge, Facts } from "../parts/bits";
import { Highlighted } from "../parts/Highlighted";

export type Found = Origin & Partial<Result<"search">["hits"][number]>;

export function ResultRow({ row, current, onOpen }: { row: Found; current: boolean; onOpen: () => void }) {
  const box = useRef<HTMLButtonElement>(null);
  useEffect(() => void (current && box.current?.scrollIntoView({ block: "nearest" })), [current]);
  const asTitle = !row.title || row.snippet?.trim() === row.title.trim();
  const snippet = row.snippet && <Highlighted text={row.snippet} ranges={row.highlights ?? []} />;
  return (
    <button ref={box} type="button" class="result" aria-current={current} onClick={onOpen}>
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
}
