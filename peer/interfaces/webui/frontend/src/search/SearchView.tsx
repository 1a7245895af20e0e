import { BookOpenText, Search, SearchX } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Result } from "../api/client";
import { useQuery } from "../api/query";
import { classes, counted } from "../format";
import { Button, Empty, Failed } from "../parts/bits";
import { useKeys } from "../parts/keys";
import { later } from "../parts/later";
import { change, go, route } from "../route";
import { Filters } from "./Filters";
import { type Found, matchedWords, ResultRow, show } from "./ResultRow";

const Reader = later(() => import("../reader/Reader"));

const PAGE = 15;
const DOUBTFUL_HITS = 2; // that are shown at first when none is likely to answer the query
const NEAR_END = 200;
const TIERS: Record<string, string> = { close: "close matches", relevant: "the most relevant" };

function Verdict({ of: { confident, total, tier } }: { of: Result<"search"> }) {
  if (confident) return <>{[counted(total, "result"), TIERS[tier]].filter(Boolean).join(" · ")}</>;
  return (
    <>
      <strong>Nothing in the memory seems to answer this.</strong> The closest matches are probably unrelated.
    </>
  );
}

export function SearchView() {
  const { q = "", project, agent, machine, kind, since, id, event } = route.value.params;
  const [filters, query] = [{ project, agent, machine, since }, q.trim()];
  const asked = JSON.stringify([query, filters, kind]);
  const [paging, setPaging] = useState({ asked, limit: PAGE });
  const limit = paging.asked === asked ? paging.limit : PAGE;
  const found = useQuery("search", query ? { query, ...filters, kind, limit } : null);
  const latest = useQuery("sessions", query ? null : { ...filters, limit });
  const all: Found[] | undefined = query ? found.data?.hits : latest.data?.sessions;
  const doubtful = found.data?.confident === false;
  const [unfolded, setUnfolded] = useState<string>();
  const rows = doubtful && unfolded !== asked ? all?.slice(0, DOUBTFUL_HITS) : all;
  const folded = rows?.length !== all?.length;
  const { data, error, stale } = query ? found : latest;
  const narrowed = !!(project || agent || machine || kind || since);
  const box = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLDivElement>(null);

  const isOpen = (row: Found) => row.id === id || (row.kind === "session" && row.session === id);
  const hit = all?.find(isOpen);
  const step = (by: number) => show(rows?.[rows.findIndex(isOpen) + by]);
  const [next, previous] = [() => step(1), () => step(-1)];
  const close = () => change({ id: null, event: null });
  const read = () => (id ? document.querySelector<HTMLElement>(".steps")?.focus() : next());
  useKeys({ j: next, k: previous, Escape: id ? close : undefined });
  useLayoutEffect(() => box.current?.focus(), []);
  useEffect(() => void list.current?.scrollTo(0, 0), [asked]);

  const hasMore = !!data && rows?.length === limit && data.total > limit;
  const more = () => setPaging({ asked, limit: limit * 3 });

  function scrolled({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) {
    if (hasMore && scrollHeight - scrollTop - clientHeight < NEAR_END) more();
  }

  function pressed(pressed: KeyboardEvent) {
    const action = { ArrowDown: next, ArrowUp: previous, Enter: read, Escape: () => box.current?.blur() }[pressed.key];
    if (!action || pressed.isComposing) return;
    pressed.preventDefault();
    action();
  }

  return (
    <div class={classes("view search", id && "reading")}>
      <section class="finder">
        <label class="query">
          <Search />
          <input
            ref={box}
            type="search"
            aria-label="Search"
            placeholder="Search every agent, on every machine"
            maxLength={10_000}
            value={q}
            onInput={(typed) => change({ q: typed.currentTarget.value }, { replace: true })}
            onKeyDown={pressed}
          />
          <kbd>/</kbd>
        </label>
        <Filters />
        <div ref={list} class="results scrolls" aria-busy={stale} onScroll={scrolled}>
          <Failed error={error} />
          {data && rows && rows.length > 0 && (
            <p class={doubtful ? "doubt" : "heading"} role="status">
              {found.data ? <Verdict of={found.data} /> : `Latest of ${counted(data.total, "session")}`}
              {!!found.data?.withheld && ` · ${found.data.withheld} withheld by your trust policy`}
            </p>
          )}
          {rows?.map((row) => (
            <ResultRow key={row.id} row={row} current={isOpen(row)} event={isOpen(row) ? event : undefined} />
          ))}
          {folded && <Button label="Show the other matches" onClick={() => setUnfolded(asked)} />}
          {hasMore && <Button label="Show more" onClick={more} />}
          {rows?.length === 0 &&
            (query || narrowed ? (
              <Empty
                Icon={SearchX}
                title="Nothing matches"
                action={narrowed && <Button label="Clear the filters" onClick={() => go("search", { q })} />}
              >
                Try fewer words, part of an error, or a question.
              </Empty>
            ) : (
              <Empty Icon={Search} title="No sessions yet">
                Work with a coding agent and its session appears here. `peer sources` shows where Peer looks.
              </Empty>
            ))}
        </div>
      </section>
      {id ? (
        <Reader
          key={id}
          id={id}
          event={event}
          words={hit && matchedWords(hit)}
          passage={hit?.passages?.find((passage) => passage.event === event)?.text}
          onClose={close}
        />
      ) : (
        <section class="reader">
          <Empty Icon={BookOpenText} title="Pick something to read">
            Type to search, and press `↓` to open a result. `?` lists every key.
          </Empty>
        </section>
      )}
    </div>
  );
}
