import { KeyRound, Plus, RefreshCw } from "lucide-preact";
import { call, type Result } from "../api/client";
import { useQuery } from "../api/query";
import { number } from "../format";
import { Badge, Button, Failed, Said, Time } from "../parts/bits";
import { ask } from "../parts/dialog";
import { Menu } from "../parts/Menu";
import { act, toast } from "../parts/toast";
import { Mesh } from "./Mesh";
import { enterCode, overSsh, showCode } from "./pairing";
import { Spaces } from "./Spaces";

type Device = Result<"devices">["devices"][number];
type Peer = Result<"status">["peers"][number];

function rename({ name }: Device) {
  ask({
    title: "Rename this machine",
    fields: { name: { label: "Name", value: name } },
    action: "Rename",
    run: (values) => call("devices rename", values),
  });
}

function revoke({ device, name }: Device) {
  ask({
    title: `Revoke ${name}?`,
    text: "It gets nothing new. What it already holds cannot be taken back.",
    action: "Revoke",
    danger: true,
    async run() {
      const { untold, still_in, admitted } = await call("revoke", { device, yes: true });
      const sentences = [`Revoked ${name}.`];
      if (untold.length) sentences.push(`${untold.join(", ")} will hear of it at the next sync.`);
      if (still_in.length) sentences.push(`Only an admin can remove it from ${still_in.join(", ")}.`);
      if (admitted.length) {
        const names = admitted.map((machine) => machine.name).join(", ");
        sentences.push(`It let in ${names}. Revoke any of them that you do not trust.`);
      }
      toast(sentences.join(" "));
    },
  });
}

function DeviceCard({ device, peer }: { device: Device; peer?: Peer }) {
  const state = device.this ? "this machine" : device.revoked ? "revoked" : peer?.linked ? "linked" : "away";
  return (
    <article class="card stack" aria-label={device.name}>
      <div class="row">
        <strong class="clip grow">{device.name}</strong>
        {!device.own && <Badge tone="info">teammate</Badge>}
        <Badge tone={peer?.linked ? "good" : device.revoked ? "bad" : undefined}>{state}</Badge>
        {!device.revoked && (
          <Menu
            label={`Machine ${device.name}`}
            items={[
              device.this
                ? { label: "Rename…", run: () => rename(device) }
                : { label: "Revoke…", danger: true, run: () => revoke(device) },
            ]}
          />
        )}
      </div>
      <dl class="details">
        <dt>Key</dt>
        <dd>
          <code>{device.device.slice(0, 12)}</code>
        </dd>
        {peer && (
          <>
            <dt>Transport</dt>
            <dd>{peer.via || "through other machines"}</dd>
            <dt>Last exchange</dt>
            <dd>{peer.last_exchange ? <Time at={peer.last_exchange} /> : "never"}</dd>
            <dt>Backlog</dt>
            <dd>
              {number(peer.to_send)} to send, {number(peer.to_receive)} to receive
            </dd>
          </>
        )}
      </dl>
      {peer?.error && (
        <p class="caution">
          <Said text={`${peer.error} ${peer.hint}`} />
        </p>
      )}
    </article>
  );
}

export default function MachinesView() {
  const { data: status, error } = useQuery("status", {}, { everyMs: 5000 });
  const devices = useQuery("devices", {}).data?.devices.filter((one) => !one.succeeded_by.length) ?? [];
  const mailboxes = useQuery("mailbox list", {}, { everyMs: 30_000 }).data?.mailboxes ?? [];
  const alone = status?.peers.length === 0;
  return (
    <div class="view machines">
      <header class="toolbar">
        <h1>Machines</h1>
        <div class="row wraps end">
          {!alone && <Button Icon={RefreshCw} label="Sync now" onClick={() => act("sync", {}, "In sync.")} />}
          <Button Icon={KeyRound} label="Enter a code" onClick={enterCode} />
          <Button Icon={Plus} label="Pair a machine" primary onClick={() => showCode()} />
          <Menu label="Other ways to pair" items={[{ label: "Sync over SSH…", run: overSsh }]} />
        </div>
      </header>
      <Failed error={error} />
      {status && <Mesh status={status} mailboxes={mailboxes} />}
      <aside class="inspector scrolls">
        {alone && (
          <p class="remark">
            <Said text="This machine is on its own. Choose “Pair a machine” for a code, and run `peer pair CODE` on the other." />
          </p>
        )}
        {status?.problems.map((problem) => (
          <p key={problem} class="caution">
            <Said text={problem} />
          </p>
        ))}
        {devices.map((device) => (
          <DeviceCard
            key={device.device}
            device={device}
            peer={status?.peers.find((one) => one.device === device.device)}
          />
        ))}
        <Spaces devices={devices} />
      </aside>
    </div>
  );
}
