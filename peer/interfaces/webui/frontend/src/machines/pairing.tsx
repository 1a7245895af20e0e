import { useEffect, useState } from "preact/hooks";
import { type Given, request, stream } from "../api/client";
import { announce } from "../api/connection";
import { Button, Command, Said } from "../parts/bits";
import { ask, close, Dialog, open } from "../parts/dialog";
import { explained, toast } from "../parts/toast";

interface Progress {
  offer?: { code: string; at: string; minutes: number; command: string };
  said?: string;
  question?: { id: string; text: string; secret: boolean };
  problem?: string;
}

/** Runs an operation that talks as it goes. Closing the dialog ends it. */
function converse<N extends "pair" | "sync">(title: string, name: N, given: Given<N>) {
  open(function Conversation() {
    const [{ offer, said, question, problem }, setProgress] = useState<Progress>({});
    const note = (news: Progress) => setProgress((known) => ({ ...known, ...news }));

    useEffect(() => {
      const stop = new AbortController();
      const listeners = {
        result: (result: NonNullable<Progress["offer"]>) => result.code && note({ offer: result }),
        say: ({ text }: { text: string }) => note({ said: text }),
        question: (question: Progress["question"]) => note({ question }),
        done() {
          close();
          toast(name === "pair" ? "Paired." : "In sync.");
          announce();
        },
      };
      stream(name, given, listeners, stop.signal).catch((error) => note({ problem: explained(error) }));
      return () => stop.abort();
    }, []);

    function answer(text: string) {
      note({ question: undefined });
      const sent = request(`/v1/questions/${question?.id}`, { body: JSON.stringify({ text }) });
      sent.catch((error) => note({ problem: explained(error) }));
    }

    function submit(event: SubmitEvent) {
      event.preventDefault();
      answer((new FormData(event.currentTarget as HTMLFormElement).get("answer") as string | null) ?? "yes");
    }

    const yesOrNo = /\s*\[y\/N\]\s*$/;
    return (
      <Dialog title={title}>
        {offer && !problem && (
          <>
            <p class="code">{offer.code}</p>
            <p class="muted">
              Run this on the other machine within {offer.minutes} minutes. It will{" "}
              {given.space ? `share ${given.space}, and nothing else` : "be able to read and erase all of this memory"}.
            </p>
            <Command text={`${offer.command} --at ${offer.at}`} />
          </>
        )}
        {said && <p class="lines">{said}</p>}
        {problem ? (
          <p class="problem" role="alert">
            <Said text={problem} />
          </p>
        ) : question ? (
          <form onSubmit={submit}>
            <p class="lines">{question.text.replace(yesOrNo, "")}</p>
            {!yesOrNo.test(question.text) && (
              <input
                name="answer"
                aria-label="Answer"
                type={(question.secret ? "password" : "text") as "text"}
                autocomplete="off"
              />
            )}
            <div class="buttons">
              <Button label="Cancel" onClick={close} />
              <button type="submit" class="button primary">
                Go on
              </button>
            </div>
          </form>
        ) : (
          <p class="row muted">
            <i class="dot pulse" /> Waiting for the other machine…
          </p>
        )}
      </Dialog>
    );
  });
}

export function showCode(space?: string) {
  converse(space ? `Invite a teammate to ${space}` : "Pair a machine", "pair", { space });
}

export function enterCode() {
  ask({
    title: "Enter a code",
    text: "Run “peer pair” on the other machine. Unless it names a space, each can then read and erase all the other's memory.",
    fields: {
      code: { label: "Code" },
      at: { label: "Address", hint: "HOST:PORT, if it is not found on this network", optional: true },
      space: { label: "Space", hint: "Only to join a teammate's space", optional: true },
    },
    action: "Pair",
    run: async ({ code, at, space }) =>
      converse("Pairing", "pair", { code: [code], at: at || null, space: space || null }),
  });
}

export function overSsh() {
  ask({
    title: "Sync over SSH",
    fields: {
      host: { label: "Host", hint: "As you would give it to ssh" },
      space: { label: "Space", hint: "To share only this space with a new host", optional: true },
    },
    action: "Sync",
    run: async ({ host, space }) => converse(`Syncing with ${host}`, "sync", { host, space: space || null }),
  });
}
