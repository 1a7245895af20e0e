/** The small pieces that every view is made of. */
import { signal } from "@preact/signals";
import { CircleAlert, Copy, FolderGit2, Laptop, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Failure } from "../api/client";
import { ago, classes } from "../format";
import { attempt } from "./toast";

const HUES = new Map(Object.entries({ claude: 45, codex: 255, gemini: 300, opencode: 150, cursor: 95, qwen: 330 }));
const now = signal(Date.now());
setInterval(() => {
  now.value = Date.now();
}, 30_000);

/** An agent keeps one colour in every view. */
export function colourOf(name: string) {
  const hue = HUES.get(name) ?? [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 7);
  return `oklch(0.68 0.15 ${hue})`;
}

export function Agent({ name }: { name: string }) {
  return (
    <span class="fact">
      <i class="dot" style={{ background: colourOf(name) }} />
      <bdi>{name}</bdi>
    </span>
  );
}

export function Fact({ Icon, children }: { Icon: LucideIcon; children?: ComponentChildren }) {
  return children ? (
    <span class="fact">
      <Icon /> <bdi>{children}</bdi>
    </span>
  ) : null;
}

export function Time({ at }: { at: string }) {
  // Only on demand, since the first date that is formatted loads the locale's data.
  const explain = (event: Event) =>
    (event.currentTarget as HTMLElement).setAttribute("title", new Date(at).toLocaleString());
  return (
    <time dateTime={at} onPointerEnter={explain}>
      {ago(at, now.value)}
    </time>
  );
}

type Source = Partial<Record<"agent" | "project" | "machine" | "time", string | null>>;

export function Facts({ of, children }: { of: Source; children?: ComponentChildren }) {
  return (
    <span class="facts">
      {of.agent && <Agent name={of.agent} />}
      <Fact Icon={FolderGit2}>{of.project}</Fact>
      <Fact Icon={Laptop}>{of.machine}</Fact>
      {children}
      {of.time && <Time at={of.time} />}
    </span>
  );
}

export type Tone = "good" | "warn" | "bad" | "info";

export function Badge({ tone, children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={classes("badge", tone)}>{children}</span>;
}

/** One of Peer's own sentences, in which backticks mark a command. */
export function Said({ text }: { text: string }) {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

interface EmptyProps {
  Icon?: LucideIcon;
  title: string;
  children?: string;
  action?: ComponentChildren;
}

export function Empty({ Icon = CircleAlert, title, children, action }: EmptyProps) {
  return (
    <div class="empty">
      <Icon />
      <h3>{title}</h3>
      <p>{children && <Said text={children} />}</p>
      {action}
    </div>
  );
}

export function Failed({ error, action }: { error?: Failure; action?: ComponentChildren }) {
  return error ? (
    <Empty title={error.message} action={action}>
      {error.hint}
    </Empty>
  ) : null;
}

interface ButtonProps {
  Icon?: LucideIcon;
  label: string;
  onClick: () => unknown;
  primary?: boolean;
}

export function Button({ Icon, label, onClick, primary }: ButtonProps) {
  return (
    <button type="button" class={classes("button", primary && "primary")} onClick={onClick}>
      {Icon && <Icon />} {label}
    </button>
  );
}

export function IconButton({ Icon, label, onClick }: ButtonProps & { Icon: LucideIcon }) {
  return (
    <button type="button" class="icon" title={label} aria-label={label} onClick={onClick}>
      <Icon />
    </button>
  );
}

export function Chip({ on, label, onClick }: { on: boolean; label: ComponentChildren; onClick: () => unknown }) {
  return (
    <button type="button" class="chip" aria-pressed={on} onClick={onClick}>
      {label}
    </button>
  );
}

export type Option = string | [value: string, label: string];

export function Options({ options }: { options: Option[] }) {
  return (
    <>
      {options
        .map((option) => (typeof option === "string" ? [option, option] : option))
        .map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
    </>
  );
}

interface PickerProps {
  label: string;
  /** What having chosen nothing is called. Without it, something must be chosen. */
  any?: string;
  value?: string;
  options?: Option[];
  onPick: (value: string) => void;
}

export function Picker({ label, any, value = "", options = [], onPick }: PickerProps) {
  const known = !value || options.some((option) => (typeof option === "string" ? option : option[0]) === value);
  return (
    <select
      class={classes("chip", any && value && "set")}
      aria-label={label}
      value={value}
      onChange={(event) => onPick(event.currentTarget.value)}
    >
      {any && <option value="">{any}</option>}
      <Options options={known ? options : [value, ...options]} />
    </select>
  );
}

export const copy = (text: string) => attempt(navigator.clipboard.writeText(text), "Copied.");

export function Command({ text }: { text: string }) {
  return (
    <div class="copyable">
      <code>{text}</code>
      <IconButton Icon={Copy} label="Copy" onClick={() => copy(text)} />
    </div>
  );
}
