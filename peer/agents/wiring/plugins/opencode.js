const EVENTS = { "session.idle": "Stop", "session.compacted": "PostCompact" }

export const Peer = async ({ client, directory }) => {
  const send = async (event, session, fields) => {
    const answer = await ask(event, { session_id: session, cwd: directory, ...fields })
    if (answer.receipt) client.tui?.showToast({ body: { message: answer.receipt, variant: "info" } }).catch(() => {})
    return answer
  }
  return {
    event: async ({ event }) => {
      if (EVENTS[event.type]) await send(EVENTS[event.type], event.properties.sessionID)
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length) return
      const { context } = await send("UserPromptSubmit", sessionID, { prompt: typed.map((part) => part.text).join("\n") })
      if (context)
        parts.push({ id: `${typed[0].id}0`, sessionID, messageID: message.id, type: "text", text: context, synthetic: true })
    },
    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      const { refusal } = await send("PreToolUse", sessionID, { tool_name: tool, tool_input: args })
      if (refusal) throw new Error(refusal)
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      if (typeof result?.output !== "string") return
      const fields = { tool_name: tool, tool_input: args, tool_response: result.output, exit_code: result.metadata?.exit }
      const { context } = await send("PostToolUse", sessionID, fields)
      if (context) result.output += `\n\n${context}`
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await send("PreCompact", sessionID)
    },
  }
}
