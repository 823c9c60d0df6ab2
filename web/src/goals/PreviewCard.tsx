import { Check, FileDiff } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, hasStatus, type Preview } from "../api";
import { ago } from "../runs/format";
import { href, useRoute } from "../shell/route";
import { Badge, Banner, Button, Fault, LinkButton, type Tone, useAction, useLoad } from "../ui";
import { Diagnostics, Facts, POLL_MS, taskHref } from "./parts";

const TONES: Record<Preview["status"], Tone> = { pending: "accent", applied: "ok", rejected: "neutral", stale: "warn" };

/** The previews that wait for a decision. One that turns out stale stays, to say so, until the screen is left. */
export function useOpenPreviews(goal?: string) {
  const [seen] = useState(() => new Set<string>());
  async function load() {
    const { previews } = await api.listPreviews({ goal });
    for (const { id, status } of previews) if (status === "pending") seen.add(id);
    return previews.filter(({ id, status }) => status === "pending" || (status === "stale" && seen.has(id)));
  }
  return useLoad(load, [goal], POLL_MS);
}

/** `goal` is the title of its goal. */
export function PreviewOrigin({ preview, goal }: { preview: Preview; goal?: string }) {
  const link = preview.goal ? href.goals(preview.goal) : href.chat(preview.chat ?? undefined);
  return (
    <>
      <a href={link}>{goal ?? (preview.goal ? "From a goal" : "From a chat")}</a> · {ago(preview.created)}
    </>
  );
}

function Outcome({ result }: Pick<Preview, "result">) {
  const { goal, task, workflow } = result ?? {};
  const shown = useRoute().id;
  const [what, link] = workflow
    ? ["workflow", href.edit(workflow)]
    : task
      ? ["task", goal && taskHref(goal, task)]
      : ["goal", goal !== shown && goal && href.goals(goal)];
  return link ? (
    <LinkButton small href={link}>
      Open the {what}
    </LinkButton>
  ) : null;
}

function factOf({ label, before, after }: Preview["fields"][number]): [string, ReactNode] {
  const change = (
    <>
      <del>{before || "nothing"}</del> → <ins>{after || "nothing"}</ins>
    </>
  );
  return [label, before === null ? after : change];
}

interface Props {
  preview: Preview;
  /** Where it comes from, if the page does not say. */
  origin?: ReactNode;
  onDecided(): void;
}

export function PreviewCard({ preview, origin, onDecided }: Props) {
  const { id, title, fields, status, result } = preview;
  const { isBusy, fault, act } = useAction();
  // A conflict means that it is stale or decided, which the card says once it is read again.
  const decide = (decision: "apply" | "reject") =>
    act(() =>
      api
        .decidePreview(id, decision)
        .catch((error) => hasStatus(error, 409) || Promise.reject(error))
        .then(onDecided),
    );
  const diagnostics = fields.filter(({ diagnostic }) => diagnostic).map(factOf);
  const facts = fields.filter(({ diagnostic }) => !diagnostic).map(factOf);
  return (
    <section className={`question preview stack tone-${TONES[status]}`} aria-label={title} data-status={status}>
      <header className="row">
        <span className="question-icon">
          <FileDiff size={15} />
        </span>
        <h3 className="grow lines">{title}</h3>
        {status === "applied" && <Outcome result={result} />}
        {status !== "pending" && <Badge tone={TONES[status]}>{status}</Badge>}
      </header>
      {status === "pending" ? (
        <>
          <Facts facts={facts} />
          <div className="row question-options">
            <Button variant="primary" icon={Check} disabled={isBusy} onClick={() => decide("apply")}>
              Apply
            </Button>
            <Button disabled={isBusy} onClick={() => decide("reject")}>
              Reject
            </Button>
            <span className="hint">{origin ?? "Nothing changes until you apply it."}</span>
          </div>
        </>
      ) : (
        <details className="more-fields">
          <summary>What was proposed</summary>
          <Facts facts={facts} />
        </details>
      )}
      {diagnostics.length > 0 && <Diagnostics facts={diagnostics} />}
      {status === "stale" && (
        <Banner tone="warn">
          Things have changed since this was proposed, so it was not applied. Ask for it again in the chat.
        </Banner>
      )}
      <Fault text={fault} />
    </section>
  );
}
