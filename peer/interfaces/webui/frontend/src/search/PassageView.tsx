import { useRef } from "preact/hooks";
import type { Passage } from "../api/shapes";
import { capital } from "../format";
import { Markdown } from "../parts/Markdown";
import { useMarks } from "../parts/marking";

const CODE_KINDS = ["command", "output", "read", "edit", "tool"];

function Text({ passage: { kind, text } }: { passage: Passage }) {
  return CODE_KINDS.includes(kind) ? <pre>{text}</pre> : <Markdown text={text} />;
}

interface Props {
  passage: Passage;
  words: string[];
  current: boolean;
  onOpen: () => void;
}

/** One passage of a hit, under the request that it answers. */
export default function PassageView({ passage, words, current, onOpen }: Props) {
  const body = useRef<HTMLDivElement>(null);
  useMarks(body, words);
  const label = capital(passage.kind);
  return (
    <div class="passage" aria-current={current}>
      {passage.request && (
        <p class="request">
          <span class="heading">Asked</span> <bdi>{passage.request}</bdi>
        </p>
      )}
      <button type="button" class="heading opens" onClick={onOpen}>
        {label}
      </button>
      <div ref={body} class="text">
        <Text passage={passage} />
      </div>
    </div>
  );
}
