import { render } from "preact";
import { App } from "./App";
import { connect, connection } from "./api/connection";
import { arrive } from "./api/pass";
import { reread } from "./route";
import "./styles/index.css";

await arrive().catch(() => {});
reread();
connect();
render(<App />, document.body);

addEventListener("hashchange", async () => {
  // A new address from `peer ui` may be pasted into this tab, which does not load the page again.
  if (/[?&](token|ticket)=/.test(location.hash)) {
    await arrive();
    if (connection.value === "refused") location.reload();
  }
  reread();
});
