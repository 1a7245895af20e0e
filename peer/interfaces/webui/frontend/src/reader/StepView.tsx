import { diffLines } from "diff";
import { Brain, FilePen, FileText, FoldVertical, Terminal, Wrench } from "lucide-preact";
import { memo } from "preact/compat";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Step } from "../api/shapes";
import { classes, counted } from "../format";
import { Agent, Badge } from "../parts/bits";
import { Markdown } from "../parts/Markdown";
import { useMarks } from "../parts/marking";
import { depthOf } from "./locating";

const [FOLDED_LINES, FOLDED_CHARACTERS, FOLDED_PROSE] = [10, 1500, 8000];
const DIFF_MS = 50;

function Unfold({ label, onClick }: { label: string; onClick: () => void }) {
  return (
    <button type="button" class="unfold" onClick={onClick}>
      {label}
    </button>
  );
}

function Plain({ text, whole }: { text: string; whole: boolean }) {
  const [open, setOpen] = useState(whole);
  const lines = text.trimEnd().split("\n");
  const head = lines.slice(0, FOLDED_LINES).join("\n").slice(0, FOLDED_CHARACTERS);
  return (
    <div class="grow">
      <pre>{open ? text.trimEnd() : head}</pre>
      {!open && head !== text.trimEnd() && (
        <Unfold label={`Show all ${counted(lines.length, "line")}`} onClick={() => setOpen(true)} />
      )}
    </div>
  );
}

function Prose({ text, whole }: { text: string; whole: boolean }) {
  const [open, setOpen] = useState(whole || text.length <= FOLDED_PROSE);
  return (
    <>
      <Markdown text={open ? text : text.slice(0, FOLDED_PROSE)} />
      {!open && <Unfold label="Show the rest" onClick={() => setOpen(true)} />}
    </>
  );
}

function Diff({ step, whole }: { step: Step; whole: boolean }) {
  const [open, setOpen] = useState(whole);
  const lines = useMemo(() => {
    const [old, text] = [step.old ?? "", step.text];
    const changes = diffLines(old, text, { timeout: DIFF_MS, ignoreNewlineAtEof: true }) ?? [
      { value: old, added: false, removed: true },
      { value: text, added: true, removed: false },
    ];
    return changes.flatMap(({ value, added, removed }) => {
      const kind = added ? "added" : removed ? "removed" : "same";
      return value
        .replace(/\n$/, "")
        .split("\n")
        .map((text) => ({ kind, text }));
    });
  }, [step]);
  const count = (kind: string) => lines.filter((line) => line.kind === kind).length;
  const shown = open ? lines : lines.slice(0, 2 * FOLDED_LINES);
  return (
    <div class="diff">
      <p class="row">
        <FilePen /> <code class="clip grow">{step.path}</code>
        {step.failed && <Badge tone="bad">failed</Badge>}
        <ins>+{count("added")}</ins> <del>−{count("removed")}</del>
      </p>
      <pre>
        {shown.map(({ kind, text }, index) => (
          <span key={index} class={kind}>
            {text}
          </span>
        ))}
      </pre>
      {shown.length < lines.length && <Unfold label={`Show all ${lines.length} lines`} onClick={() => setOpen(true)} />}
    </div>
  );
}

interface Props {
  step: Step;
  agent: string | null;
  sought: boolean;
  words?: string[];
  passage?: string;
  onDepth?: (pixels: number) => void;
}

function Body({ step, agent, sought }: Props) {
  const text = { text: step.text, whole: sought };
  switch (step.kind) {
    case "prompt":
      return (
        <div class="bubble">
          <Prose {...text} />
        </div>
      );
    case "reply":
      return (
        <>
          <p class="facts">{agent && <Agent name={agent} />}</p>
          <Prose {...text} />
        </>
      );
    case "thinking":
    case "compaction":
      return (
        <>
          <p class="facts fact">
            {step.kind === "thinking" ? <Brain /> : <FoldVertical />}
            {step.kind === "thinking" ? "Thinking" : "The context was compacted"}
          </p>
          <Prose {...text} />
        </>
      );
    case "command":
    case "tool":
      return (
        <div class="call">
          {step.kind === "command" ? <Terminal /> : <Wrench />}
          <Plain {...text} />
          {step.failed && <Badge tone="bad">{step.exit ? `exit ${step.exit}` : "failed"}</Badge>}
        </div>
      );
    case "output":
      return <Plain {...text} />;
    case "read":
      return (
        <p class="row muted">
          <FileText /> Read <code class="clip">{step.path}</code>
        </p>
      );
    case "edit":
      return <Diff step={step} whole={sought} />;
    default:
      return <Prose {...text} />;
  }
}

export const StepView = memo((props: Props) => {
  const box = useRef<HTMLElement>(null);
  useMarks(box, props.sought ? props.words : undefined);
  const { passage, onDepth } = props;
  useLayoutEffect(() => onDepth?.(passage && box.current ? depthOf(passage, box.current) : 0), [passage, onDepth]);
  return (
    <article ref={box} class={classes("step", props.sought && "sought")} data-kind={props.step.kind}>
      {props.step.rewound && props.step.kind !== "output" && <Badge tone="warn">rewound</Badge>}
      <Body key={props.sought} {...props} />
    </article>
  );
});
