/** The navigation: a rail at the side, or a bar below in a narrow window. */
import { Keyboard, type LucideIcon, SunMoon } from "lucide-preact";
import { useQuery } from "./api/query";
import { capital, counted } from "./format";
import { IconButton } from "./parts/bits";
import { Dialog, open } from "./parts/dialog";
import { embedded, href } from "./route";

const KEYS = [
  ["1 – 5", "Go to a view"],
  ["/", "Search"],
  ["↓ ↑ or j k", "Open the next or the previous result"],
  ["Enter", "Read the result, and scroll it by keyboard"],
  ["p  s  c", "Promote, save or resume what is open"],
  ["b", "Write a broadcast, on the line"],
  ["n  u  z", "New checkpoint, undo and zoom out, on the map"],
  ["[  ]", "Go to the checkpoint before or after"],
  ["+  -  0", "Zoom in, out, or to fit"],
  ["Ctrl Enter", "Send or save"],
  ["Esc", "Close, or leave the field"],
];

const root = document.documentElement;
if (!embedded && localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = localStorage.theme = next === system ? "" : next;
}

export function showKeys() {
  open(() => (
    <Dialog title="Keys">
      <dl class="keys">
        {KEYS.flatMap(([keys, effect]) => [
          <dt key={keys}>
            <kbd>{keys}</kbd>
          </dt>,
          <dd key={effect}>{effect}</dd>,
        ])}
      </dl>
    </Dialog>
  ));
}

export function Rail({ views, current }: { views: { name: string; Icon: LucideIcon }[]; current: string }) {
  const { data: status } = useQuery("status", {});
  const linked = status?.peers.filter((peer) => peer.linked).length;
  return (
    <nav class="rail">
      <p class="brand">
        <img src="/static/icon.svg" alt="" /> <span>Peer</span>
      </p>
      {views.map(({ name, Icon }, index) => (
        <a key={name} href={href(name)} aria-label={capital(name)} aria-current={name === current && "page"}>
          <Icon /> <span>{capital(name)}</span> <kbd>{index + 1}</kbd>
        </a>
      ))}
      <footer>
        {status && (
          <p>
            <strong class="clip">{status.name}</strong>
            {counted(status.sessions, "session")}
            {status.peers.length > 0 && <br />}
            {status.peers.length > 0 && `${linked} of ${counted(status.peers.length, "peer")} linked`}
          </p>
        )}
        <IconButton Icon={SunMoon} label="Light or dark" onClick={switchTheme} />
        <IconButton Icon={Keyboard} label="Keys" onClick={showKeys} />
      </footer>
    </nav>
  );
}
