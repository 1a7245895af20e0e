/** The token of this run of the peer, and getting the next run's. */

/** The key is held in memory alone, where a page that someone else serves on this port cannot find it. */
export const pass = { token: "", key: "", project: null as string | null };

function keep(token: string) {
  pass.token = token;
  try {
    sessionStorage.token = token;
  } catch {
    // A frame may be denied storage, and then only a reload is lost.
  }
}

async function showAtDoor(proof: string): Promise<boolean> {
  const response = await fetch("/door", { method: "POST", body: JSON.stringify({ proof, project: pass.project }) });
  if (response.ok) keep((await response.json()).token);
  return response.ok;
}

/** Takes the token or ticket out of the address, so that it is not bookmarked or shown. */
export async function arrive(): Promise<void> {
  const [view, query] = location.hash.split("?");
  const rest = new URLSearchParams(query);
  const [token, ticket] = [rest.get("token"), rest.get("ticket")];
  rest.delete("token");
  rest.delete("ticket");
  if (token || ticket) history.replaceState(null, "", rest.size ? `${view}?${rest}` : view);
  if (token) keep(token);
  else if (!(ticket && (await showAtDoor(ticket)))) pass.token ||= sessionStorage.token ?? "";
}

export async function reenter(): Promise<boolean> {
  if (!pass.key) return false;
  const { challenge } = await (await fetch("/door")).json();
  const bytes = (text: string) => new TextEncoder().encode(text);
  const key = await crypto.subtle.importKey("raw", bytes(pass.key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signed = await crypto.subtle.sign("HMAC", key, bytes(`${location.port || 80} ${challenge}`));
  return showAtDoor(Array.from(new Uint8Array(signed), (byte) => byte.toString(16).padStart(2, "0")).join(""));
}
