import { Paperclip, Upload } from "lucide-preact";
import { useState } from "preact/hooks";
import { type Failure, type Result, request } from "../api/client";
import { useQuery } from "../api/query";
import { bytes, classes, counted } from "../format";
import { Badge, Facts, Failed } from "../parts/bits";
import { ask } from "../parts/dialog";
import { Menu } from "../parts/Menu";
import { attempt, toast } from "../parts/toast";
import { forget } from "../reader/actions";
import { go } from "../route";
import type { Scope } from "./scope";

type Asset = Result<"asset show">;

async function send(file: File, { project, workspace }: Scope, verbatim: boolean) {
  const where: Record<string, string> = project ? { project } : workspace ? { workspace } : {};
  const query = new URLSearchParams({ name: file.name, verbatim: `${verbatim}`, ...where });
  const asset: Asset = await (await request(`/v1/asset/upload?${query}`, { body: file })).json();
  const without = asset.redacted ? `, without ${counted(asset.redacted, "secret")}` : "";
  toast(asset.repeated ? `${asset.name} is already attached.` : `Attached ${asset.name}${without}.`);
}

async function attach(file: File, scope: Scope) {
  try {
    await send(file, scope, false);
  } catch (error) {
    const { hint, message } = error as Failure;
    if (!hint?.includes("verbatim")) throw error;
    const run = () => send(file, scope, true);
    ask({ title: `Attach ${file.name} as it is?`, text: message, action: "Attach", danger: true, run });
  }
}

async function download({ id, name }: Asset) {
  const content = await (await request(`/v1/asset/download?id=${id}`, { method: "GET" })).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

function AssetCard({ asset }: { asset: Asset }) {
  return (
    <article class="card stack">
      <div class="row">
        <Paperclip />
        <strong class="clip grow" title={asset.name}>
          {asset.name}
        </strong>
        <Badge tone={asset.state === "here" ? undefined : "warn"}>
          {asset.state === "here" ? bytes(asset.size) : asset.state}
        </Badge>
        <Menu
          label={`Asset ${asset.name}`}
          items={[
            { label: "Download", run: () => attempt(download(asset)) },
            asset.characters > 0 && { label: "Read its text", run: () => go("search", { id: asset.id }) },
            { label: "Forget…", danger: true, run: () => forget({ id: asset.id, title: asset.name }) },
          ]}
        />
      </div>
      <Facts of={asset} />
      {asset.remark && <p class="muted">{asset.remark}</p>}
      {asset.processed.map((use) => (
        <div key={use.time} class="remark">
          <span class="facts">
            Processed by <Facts of={use} />
          </span>
          {use.note}
        </div>
      ))}
    </article>
  );
}

export function Assets({ scope }: { scope: Scope }) {
  const { project, workspace } = scope;
  const { data, error } = useQuery("asset list", { project, workspace, limit: 300 });
  const [over, setOver] = useState(false);
  const [sending, setSending] = useState("");

  async function take(files?: FileList | null) {
    for (const file of [...(files ?? [])]) {
      setSending(file.name);
      await attempt(attach(file, scope));
    }
    setSending("");
  }

  function dragged(event: DragEvent) {
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer?.files);
  }

  function chosen(event: Event) {
    const input = event.currentTarget as HTMLInputElement;
    take(input.files);
    input.value = "";
  }

  return (
    <section class="assets" aria-label="Assets" onDragOver={dragged} onDragLeave={dragged} onDrop={dragged}>
      <label class={classes("dropzone", over && "over")}>
        <Upload />
        <strong>{sending ? `Attaching ${sending}…` : "Drop files here, or choose some"}</strong>
        They reach your other machines, and their text becomes searchable.
        <input type="file" multiple onChange={chosen} />
      </label>
      <Failed error={error} />
      {data?.assets.map((asset) => (
        <AssetCard key={asset.id} asset={asset} />
      ))}
    </section>
  );
}
