import { randomUUID } from "node:crypto"
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

const PAGE = 20
// Amp keeps threads only on its server, so they are copied to where Peer reads and then deletes them.
const COPIES = join(process.env.XDG_DATA_HOME || join(homedir(), ".local/share"), "amp/peer-threads")

async function copy(id, thread, uri) {
  const messages = []
  for (let page; (page?.length ?? PAGE) === PAGE; messages.push(...page))
    page = await thread.messages({ from: "start", offset: messages.length, limit: PAGE, full: true })
  const env = { initial: { trees: uri ? [{ uri }] : [] } }
  // No name is used twice, so Peer never deletes a newer copy in place of the one that it read.
  const prefix = `${encodeURIComponent(id)}@`
  const path = join(COPIES, `${prefix}${randomUUID()}.json`)
  mkdirSync(COPIES, { recursive: true, mode: 0o700 })
  const earlier = readdirSync(COPIES).filter((name) => name.startsWith(prefix))
  writeFileSync(`${path}.new`, JSON.stringify({ id, title: await thread.title?.get(), env, messages }), { mode: 0o600 })
  renameSync(`${path}.new`, path)
  for (const name of earlier) rmSync(join(COPIES, name), { force: true })
}

export default function (amp) {
  // Amp runs a plugin in the plugin's own folder. The workspace is a URI, or null when none is open.
  const workspace = () => amp.system?.workspaceRoot?.toString()
  const folder = () => (workspace()?.startsWith("file:") ? fileURLToPath(workspace()) : undefined)
  const send = (name, event, fields) => ask(name, { session_id: event.thread.id, cwd: folder(), ...fields })
  amp.on("agent.start", async (event) => {
    const { context } = await send("UserPromptSubmit", event, { prompt: event.message })
    return context ? { message: { content: context, display: false } } : {}
  })
  amp.on("agent.end", async (event, ctx) => {
    await copy(event.thread.id, ctx.thread, workspace()).catch((error) =>
      amp.logger?.log(`Peer could not copy the thread: ${error}`),
    )
    await send("Stop", event)
  })
}
