import { mkdirSync, renameSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"

const PAGE = 20
// Amp keeps threads only on its server, so they are copied to where Peer reads them.
const COPIES = join(process.env.XDG_DATA_HOME || join(homedir(), ".local/share"), "amp/peer-threads")

async function copy(id, thread) {
  const messages = []
  for (let page; (page?.length ?? PAGE) === PAGE; messages.push(...page))
    page = await thread.messages({ from: "start", offset: messages.length, limit: PAGE, full: true })
  const env = { initial: { trees: [{ uri: pathToFileURL(process.cwd()).href }] } }
  const path = join(COPIES, `${encodeURIComponent(id)}.json`)
  mkdirSync(COPIES, { recursive: true, mode: 0o700 })
  writeFileSync(`${path}.new`, JSON.stringify({ id, title: await thread.title?.get(), env, messages }), { mode: 0o600 })
  renameSync(`${path}.new`, path)
}

export default function (amp) {
  const send = (name, event, fields) => ask(name, { session_id: event.thread.id, cwd: process.cwd(), ...fields })
  amp.on("agent.start", async (event) => {
    const { context } = await send("UserPromptSubmit", event, { prompt: event.message })
    return context ? { message: { content: context, display: false } } : {}
  })
  amp.on("agent.end", async (event, ctx) => {
    await copy(event.thread.id, ctx.thread).catch((error) => amp.logger?.log(`Peer could not copy the thread: ${error}`))
    await send("Stop", event)
  })
}
