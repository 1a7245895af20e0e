export const name = "peer"

const textOf = (blocks = []) => blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n")

const send = (event, agent, fields) => {
  const header = agent?.session?.header
  return header ? ask(event, { session_id: header.id, cwd: header.cwd, ...fields }) : {}
}

// From format 4 on, the kind "plugin" fails the whole turn.
const message = (agent, text) => ({
  id: crypto.randomUUID(),
  role: "user",
  content: [{ type: "text", text }],
  source: agent.session.header.version >= 4 ? { kind: "plugin:peer" } : { kind: "plugin", plugin: "peer" },
})

export async function apply(ctx) {
  ctx.on("agent/pre-step", async ({ agent, messages }, next) => {
    const typed = messages.filter(({ source }) => source?.kind === "user").flatMap(({ content }) => content)
    const decision = await next()
    if (!typed.length || decision.kind !== "enter") return decision
    const { context } = await send("UserPromptSubmit", agent, { prompt: textOf(typed) })
    return context ? { ...decision, messages: [...decision.messages, message(agent, context)] } : decision
  })
  ctx.on("tools/pre-execute", async (call, next) => {
    const { refusal } = await send("PreToolUse", call.agent, { tool_name: call.name, tool_input: call.arguments })
    return refusal ? { kind: "deny", reason: refusal } : next()
  })
  ctx.on("tools/post-execute", async (call, result, next) => {
    const decision = await next()
    const output = textOf(result.content)
    const status = Number(/\[exit code: (\d+)\]\s*$/.exec(output)?.[1] ?? 0)
    const fields = { tool_name: call.name, tool_input: call.arguments, tool_response: output }
    const { context } = result.isError
      ? await send("PostToolUseFailure", call.agent, fields)
      : await send("PostToolUse", call.agent, { ...fields, exit_code: status })
    if (!context) return decision
    return { ...decision, additionalContexts: [...(decision.additionalContexts ?? []), message(call.agent, context)] }
  })
  ctx.on("agent/turn-stopping", async ({ agent }) => void (await send("Stop", agent)))
  ctx.on("session/event", (session, { type }) => {
    if (type === "compaction/summary") send("PostCompact", { session })
  })
  await addCheckpoints(ctx)
}
