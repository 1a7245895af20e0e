const LOCAL_CHANNELS = [undefined, null, "", "webchat", "tui", "cli", "internal"]
const CHAT_KEY = /:(group|channel|direct|dm|room|hook):/
const EVENTS = { before_compaction: "PreCompact", after_compaction: "PostCompact", agent_end: "Stop" }

// What is recalled could be repeated to whoever writes in a messaging channel.
const isOwn = (ctx) =>
  [ctx.messageProvider, ctx.channel].every((channel) => LOCAL_CHANNELS.includes(channel)) &&
  !CHAT_KEY.test(ctx.sessionKey ?? "") &&
  !["heartbeat", "cron"].includes(ctx.trigger)

export default {
  id: "peer",
  name: "Peer",
  register(api) {
    const folders = new Map() // of the sessions whose current turn is the person's own
    const send = (event, { sessionId }, fields) =>
      folders.has(sessionId) ? ask(event, { session_id: sessionId, cwd: folders.get(sessionId), ...fields }) : {}
    api.on("before_prompt_build", async ({ prompt }, ctx) => {
      if (isOwn(ctx)) folders.set(ctx.sessionId, ctx.workspaceDir)
      else folders.delete(ctx.sessionId)
      const { context } = await send("UserPromptSubmit", ctx, { prompt })
      if (context) return { prependContext: context }
    })
    api.on("before_tool_call", async ({ toolName, params }, ctx) => {
      const fields = { tool_name: toolName === "exec" ? "shell" : toolName, tool_input: params }
      const { refusal } = await send("PreToolUse", ctx, fields)
      if (refusal) return { block: true, blockReason: refusal }
    })
    for (const [name, event] of Object.entries(EVENTS)) api.on(name, async (_, ctx) => void (await send(event, ctx)))
  },
}
