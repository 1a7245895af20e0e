/** A session's steps. Only those in sight are in the document, so its length does not matter. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import type { Step } from "../api/shapes";
import { StepView } from "./StepView";

const NEAR_END = 60;
const LEAD_IN = 160; // pixels that stay in sight above what is sought

interface Props {
  steps: Step[];
  /** The event to start at. */
  at?: string;
  /** What the search matched there. */
  words?: string[];
  /** The part of that event to bring into sight. */
  passage?: string;
  running: boolean;
  agent: string | null;
}

export function Steps({ steps, at, words, passage, running, agent }: Props) {
  const list = useRef<VirtualizerHandle>(null);
  const following = useRef(running && !at);
  const sought = at ? steps.findIndex((step) => step.id === at) : -1;
  // Only the step can tell how far down its passage lies, once it is in the document.
  const [depth, setDepth] = useState(0);

  useLayoutEffect(() => {
    if (sought < 0) return;
    following.current = false;
    list.current?.scrollToIndex(sought, { align: "start", offset: depth - LEAD_IN });
  }, [sought, depth]);

  useLayoutEffect(() => {
    if (following.current) list.current?.scrollToIndex(steps.length - 1, { align: "end" });
  }, [steps]);

  function scrolled(offset: number) {
    if (list.current) following.current = list.current.scrollSize - list.current.viewportSize - offset < NEAR_END;
  }

  return (
    <div class="steps scrolls" tabIndex={-1}>
      <Virtualizer ref={list} data={steps} bufferSize={600} onScroll={scrolled}>
        {(step: Step, index: number) => {
          // A hit in a command's output names the command.
          const matched = index === sought || (sought >= 0 && index === sought + 1 && step.kind === "output");
          return (
            <StepView
              key={index}
              step={step}
              agent={agent}
              sought={matched}
              words={matched ? words : undefined}
              {...(index === sought && { passage, onDepth: setDepth })}
            />
          );
        }}
      </Virtualizer>
    </div>
  );
}
