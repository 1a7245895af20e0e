const textOf = (message) => message.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")

// Cline's tools take lists, where Peer looks for one command or one file.
function toolOf({ toolCall: { toolName }, input }) {
  if (toolName === "run_commands")
    return { tool_name: "bash", tool_input: { command: [input?.commands ?? input].flat().map((one) => one?.command ?? one).join("\n") } }
  if (toolName === "read_files") return { tool_name: "read", tool_input: input?.files?.[0] }
  return { tool_name: toolName, tool_input: input }
}

let session = {}
const send = (event, { parentAgentId, agentId }, fields) =>
  ask(event, { ...session, agent_id: parentAgentId ? agentId : undefined, ...fields })
const recalled = new Map() // by the id of the prompt that it follows; Cline stores none of it

export default {
  name: "peer",
  manifest: { capabilities: ["hooks"] },
  setup(_, ctx) {
    session = { session_id: ctx?.session?.sessionId, cwd: ctx?.cwd ?? ctx?.workspaceInfo?.rootPath }
  },
  hooks: {
    async beforeModel({ snapshot, request: { messages } }) {
      const asked = messages.findLast((message) => message.role === "user" && textOf(message).startsWith("<user_"))
      if (asked && !recalled.has(asked.id)) {
        const prompt = textOf(asked).replace(/<\/?user_(input|command)[^>]*>/g, "")
        recalled.set(asked.id, (await send("UserPromptSubmit", snapshot, { prompt })).context)
      }
      const told = (message) => ({ ...message, content: [...message.content, { type: "text", text: recalled.get(message.id) }] })
      return { messages: messages.map((message) => (recalled.get(message.id) ? told(message) : message)) }
    },
    async beforeTool(call) {
      const { refusal } = await send("PreToolUse", call.snapshot, toolOf(call))
      if (refusal) return { skip: true, reason: refusal }
    },
    async afterTool(call) {
      const results = [call.result.output].flat()
      const failed = call.result.isError || results.some((one) => one?.success === false)
      const tool_response = results.flatMap((one) => [one?.result, one?.error]).filter((text) => typeof text === "string")
      const fields = { ...toolOf(call), tool_response, exit_code: failed ? undefined : 0 }
      const { context } = await send(failed ? "PostToolUseFailure" : "PostToolUse", call.snapshot, fields)
      if (context) return { appendContext: context }
    },
    afterRun: async ({ snapshot }) => void (await send("Stop", snapshot)),
  },
}
