import { ChartColumn, KeyRound, Network, Radio, Search, Waypoints } from "lucide-preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { connection } from "./api/connection";
import { Empty, Said } from "./parts/bits";
import { Dialogs } from "./parts/dialog";
import { useKeys } from "./parts/keys";
import { later } from "./parts/later";
import { Toasts } from "./parts/toast";
import { Rail, showKeys } from "./Rail";
import { embedded, go, route } from "./route";
import { SearchView } from "./search/SearchView";
import { StatsView } from "./stats/StatsView";

const VIEWS = [
  { name: "search", Icon: Search, View: SearchView },
  { name: "line", Icon: Radio, View: later(() => import("./messaging/LineView")) },
  { name: "map", Icon: Waypoints, View: later(() => import("./map/MapView")) },
  { name: "machines", Icon: Network, View: later(() => import("./machines/MachinesView")) },
  { name: "stats", Icon: ChartColumn, View: StatsView },
];

function focusSearch() {
  if (route.value.view !== "search") go("search");
  document.querySelector<HTMLInputElement>("[type=search]")?.select();
}

const KEYS = {
  ...Object.fromEntries(VIEWS.map(({ name }, index) => [index + 1, () => go(name)])),
  "/": focusSearch,
  "?": showKeys,
};

export function App() {
  const { name, View } = VIEWS.find((one) => one.name === route.value.view) ?? VIEWS[0];
  const [failure, recover] = useErrorBoundary(console.error);
  useKeys(embedded ? {} : KEYS);
  useEffect(() => void (failure && recover()), [name]);

  if (connection.value === "refused") {
    return (
      <Empty Icon={KeyRound} title="This page needs a new pass">
        {embedded ? "Close this tab and open it again." : "Run `peer ui` in a terminal to open it again."}
      </Empty>
    );
  }
  return (
    <>
      {!embedded && <Rail views={VIEWS} current={name} />}
      <main>
        {connection.value === "away" && (
          <p class="banner" role="status">
            <Said text="Peer is not running. This page carries on as soon as it is: run `peer start`." />
          </p>
        )}
        {failure ? (
          <Empty title="This view could not be shown">
            Reload the page. If that does not help, run `peer ui` again.
          </Empty>
        ) : (
          <View />
        )}
      </main>
      <Dialogs />
      <Toasts />
    </>
  );
}
