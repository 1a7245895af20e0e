// Written by `peer install`, which replaces any changes.
// The Memory tab of the harness's web page: Peer's map of the session's project, in a frame.
window.__ModuleLoader__.load({
  id: "dsh-peer",
  factory(require) {
    const { createElement, useEffect, useState } = require("react")
    const style = { flex: 1, width: "100%", minHeight: 360, border: 0 }

    async function apply(ctx) {
      const ask = (question, fields = {}) =>
        ctx.connection.rpc.call("/peer", question, fields).then(
          ({ value, error }) => value ?? { problem: error.message },
          ({ message }) => ({ problem: message }),
        )

      function Memory({ sessionId, useSessions }) {
        const cwd = useSessions((sessions) => sessions.byId[sessionId]?.cwd)
        const [{ url, problem }, setMap] = useState({})
        useEffect(() => {
          let wanted = true
          // Asked at each opening, since the token lasts only for one run of the background peer.
          if (cwd) ask("map", { cwd, origin: location.origin }).then((map) => wanted && setMap(map))
          else setMap({ problem: "This session has no folder, so it has no project." })
          return () => void (wanted = false)
        }, [cwd])
        const sandbox = "allow-scripts allow-same-origin allow-forms"
        return url
          ? createElement("iframe", { key: url, src: url, title: "Memory", sandbox, style })
          : createElement("p", { style: { padding: 24, whiteSpace: "pre-wrap" } }, problem ?? "Opening the map…")
      }

      const tab = { name: "conversation.view", id: "peer-memory", order: 20, label: () => "Memory" }
      if ((await ask("shown")).shown) ctx.slots.inject(tab.name, () => ctx.slots.register(tab, Memory))
    }

    return { inject: ["slots", "connection"], apply }
  },
})
