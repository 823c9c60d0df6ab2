import { Activity, ListTree } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { api, asText, isObject, type Status, type Turn } from "../api";
import { Question } from "../inbox/Question";
import { CallView, replyOf } from "../runs/CallView";
import { spent } from "../runs/format";
import { useTrace } from "../runs/hooks";
import { CopyButton, RunFault, StatusIcon } from "../runs/parts";
import type { Call } from "../runs/trace";
import { href } from "../shell/route";
import { Banner, Button, Fault, LinkButton, useAction } from "../ui";
import { Markdown } from "./Markdown";

const MOST_STEPS = 100;

interface Shown {
  run: string;
  isLive: boolean;
  hasReply: boolean;
}

/** A model's words stand in the conversation until the turn has a reply; then only those that led to a tool do. */
function Step({ run, call, isLive, hasReply }: Shown & { call: Call }) {
  if (call.effect === "question" && !call.end) return null;
  if (call.effect !== "model") return <CallView run={run} call={call} isLive={isLive} />;
  const { text, reasoning, calls } = replyOf(call);
  return (
    <>
      {reasoning && (
        <details className="more-fields">
          <summary>{isLive && !call.end && !text ? "Thinking…" : "Reasoning"}</summary>
          <p className="lines muted nested">{reasoning}</p>
        </details>
      )}
      {call.retrying && !call.end && <p className="hint">Trying again: {call.retrying}</p>}
      {text && (!hasReply || calls.length > 0) && <Markdown text={text} />}
    </>
  );
}

export function Steps({ calls, ...shown }: Shown & { calls: Call[] }) {
  return calls.slice(-MOST_STEPS).map((call) => <Step key={`${call.address} ${call.after}`} call={call} {...shown} />);
}

export function TurnView({
  turn,
  isLast,
  onStatus,
  children,
}: {
  turn: Turn;
  isLast: boolean;
  onStatus(run: string, status: Status): void;
  /** Stands under the reply. */
  children: ReactNode;
}) {
  const { run } = turn;
  // An earlier turn is read from its journal only when its steps are asked for.
  const [isFollowed, setFollowed] = useState(isLast);
  const { trace, version, isConnected, follow } = useTrace(isFollowed ? run : undefined);
  const { isBusy, fault, act } = useAction();
  const status = version > 0 && turn.status !== "succeeded" ? trace.status : turn.status;
  const { error, usage } = trace.report ?? turn;
  const output = trace.report?.output;
  const reply = isObject(output) ? asText(output.text ?? "") : turn.reply;
  useEffect(() => onStatus(run, status), [onStatus, run, status]);

  const retry = isLast && (
    <Button small disabled={isBusy} onClick={() => act(() => api.resume(run).then(follow))}>
      Try again
    </Button>
  );
  return (
    <article className="turn">
      <p className="turn-message lines">{turn.message}</p>
      <div className="turn-reply">
        <Steps run={run} calls={trace.calls} isLive={status === "running"} hasReply={reply !== null} />
        {reply ? <Markdown text={reply} /> : status === "succeeded" && <p className="muted">The reply was empty.</p>}
        {children}
        {trace.waiting.map((waiting) => (
          <Question key={waiting.id} run={run} waiting={waiting} />
        ))}
        {status === "failed" && error && (
          <RunFault
            error={error}
            actions={
              <>
                {error.kind === "settings" && (
                  <LinkButton small href={href.settings()}>
                    Settings
                  </LinkButton>
                )}
                {retry}
              </>
            }
          />
        )}
        {status === "interrupted" && (
          <Banner tone="warn" actions={retry}>
            This turn was interrupted.
          </Banner>
        )}
        <Fault text={fault} />
        {status === "running" ? (
          <p className="row hint" role="status">
            <StatusIcon status="running" />
            {isConnected ? "Working…" : "The server does not answer. Trying again…"}
          </p>
        ) : (
          <footer className="row">
            {reply && <CopyButton value={reply} label="Copy the reply" />}
            {!isFollowed && (
              <Button variant="ghost" small icon={ListTree} label="Show the steps" onClick={() => setFollowed(true)} />
            )}
            <LinkButton variant="ghost" small icon={Activity} label="Open the run" href={href.runs(run)} />
            <span className="hint">
              {[status === "cancelled" && "Stopped", spent(usage)].filter(Boolean).join(" · ")}
            </span>
          </footer>
        )}
      </div>
    </article>
  );
}
