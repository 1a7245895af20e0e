/** Calling the peer's operations. */
import { createParser } from "eventsource-parser";
import type { Operations } from "./operations";
import { pass } from "./pass";

export type Name = keyof Operations;
export type Given<N extends Name> = Operations[N]["given"];
export type Result<N extends Name> = NonNullable<Operations[N]["result"]>;
export type Listeners = Record<string, (data: never) => void>;

export class Failure extends Error {
  constructor(
    message: string,
    readonly hint = "",
    readonly status = 0,
  ) {
    super(message);
  }
}

export async function request(path: string, options: RequestInit = {}): Promise<Response> {
  const headers = { Authorization: `Bearer ${pass.token}`, ...options.headers };
  const response = await fetch(path, { method: "POST", ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Failure("Peer cannot be reached.", "Run `peer start`.");
  });
  if (response.ok) return response;
  const { error, hint } = await response.json();
  throw new Failure(error, hint, response.status);
}

const pathOf = (name: Name) => `/v1/${name.replaceAll(" ", "/")}`;

export async function call<N extends Name>(name: N, given: Given<N>, signal?: AbortSignal): Promise<Result<N>> {
  return (await request(pathOf(name), { body: JSON.stringify(given), signal })).json();
}

/** Hands each server-sent event to the listener of its name, until the stream ends. */
export async function listen(path: string, options: RequestInit, listeners: Listeners): Promise<void> {
  const response = await request(path, { ...options, headers: { Accept: "text/event-stream" } });
  const parser = createParser({
    onEvent({ event = "", data }) {
      const value = JSON.parse(data);
      if (event === "error") throw new Failure(value.error, value.hint, 422);
      listeners[event]?.(value as never);
    },
  });
  await response.body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: parser.feed }));
}

export function stream<N extends Name>(name: N, given: Given<N>, listeners: Listeners, signal?: AbortSignal) {
  return listen(pathOf(name), { body: JSON.stringify(given), signal }, listeners);
}
