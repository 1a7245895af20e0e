const EVENTS = {
  session_before_compact: "PreCompact",
  session_compact: "PostCompact",
  agent_end: "Stop",
  session_shutdown: "SessionEnd",
}

export default function (pi) {
  const send = async (event, { sessionManager, cwd, ui }, fields) => {
    const session = { session_id: sessionManager.getSessionId(), transcript_path: sessionManager.getSessionFile(), cwd }
    const answer = await ask(event, { ...session, ...fields })
    if (answer.receipt) ui?.notify?.(answer.receipt, "info")
    return answer
  }
  for (const [name, event] of Object.entries(EVENTS)) pi.on(name, async (_, ctx) => void (await send(event, ctx)))
  pi.on("before_agent_start", async ({ prompt }, ctx) => {
    const { context } = await send("UserPromptSubmit", ctx, { prompt })
    if (context) return { message: { customType: "peer", content: context, display: false } }
  })
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    const { refusal } = await send("PreToolUse", ctx, { tool_name: toolName, tool_input: input })
    if (refusal) return { block: true, reason: refusal }
  })
  pi.on("tool_result", async ({ toolName, input, content, isError }, ctx) => {
    const texts = content.filter((block) => block.type === "text")
    const fields = { tool_name: toolName, tool_input: input, tool_response: texts, exit_code: isError ? undefined : 0 }
    const { context } = await send(isError ? "PostToolUseFailure" : "PostToolUse", ctx, fields)
    if (context) return { content: [...content, { type: "text", text: context }] }
  })
}
