import { ChevronRight } from "lucide-react";
import { useState } from "react";
import { api, asText, isObject, type Json, type JsonObject } from "../api";
import { approvalIn } from "../inbox/Prompt";
import { Badge, Fault, LoadFault, Message, useLoad } from "../ui";
import { duration, firstLine, spent } from "./format";
import { Clipped, StatusIcon, ValueView } from "./parts";
import { type Call, visitOf } from "./trace";

const objectsIn = (value: Json | undefined) => (Array.isArray(value) ? value.filter(isObject) : []);

/** What a model has said in a call, so far or in all. */
export function replyOf({ end, text, reasoning }: Call) {
  const result = isObject(end?.result) ? end.result : { text, reasoning };
  return { text: asText(result.text ?? ""), reasoning: asText(result.reasoning ?? ""), calls: objectsIn(result.calls) };
}

function Said({ by, content, calls = [] }: { by: string; content: Json | undefined; calls?: JsonObject[] }) {
  const named = calls.map((call) => (isObject(call.function) ? call.function : call));
  const written = named.map((call) => `${asText(call.name)}(${asText(call.arguments)})`).join("\n");
  if (!content && !written) return null;
  return (
    <div>
      <dt>{by}</dt>
      <dd>
        {content ? <Clipped value={content} /> : null}
        {written && <pre className="called">{written}</pre>}
      </dd>
    </div>
  );
}

/** Events leave requests out, as each of an agent's holds all the earlier ones. */
function Request({ run, call, position }: { run: string; call: Call; position: number }) {
  const address = visitOf(call.address);
  async function load() {
    const { visits } = await api.listVisits(run, { address });
    // A visit also lists effects that have no events, such as the reading of an agent's rules.
    return visits[0]?.effects.filter(({ effect }) => effect === call.effect)[position]?.request ?? null;
  }
  const { data: request, error } = useLoad(load, [run, call.address, position]);
  if (error) return <LoadFault error={error} />;
  if (request === undefined) return <p className="hint">Loading the request…</p>;
  if (request === null) return null;
  const given = call.effect !== "model" && isObject(request) ? request.arguments : undefined;
  if (given !== undefined)
    return (
      <>
        <h4>Arguments</h4>
        <ValueView value={given} />
      </>
    );
  const messages = call.effect === "model" && isObject(request) ? objectsIn(request.messages) : [];
  if (messages.length === 0)
    return (
      <>
        <h4>Request</h4>
        <ValueView value={request} />
      </>
    );
  const tools = objectsIn(isObject(request) ? request.tools : []).map((tool) => asText(tool.name));
  return (
    <>
      <h4>Prompt</h4>
      <dl className="value-view">
        {messages.map((message, at) => (
          <Said
            // biome-ignore lint/suspicious/noArrayIndexKey: a recorded request never changes
            key={at}
            by={asText(message.role)}
            content={message.content}
            calls={objectsIn(message.tool_calls ?? message.calls)}
          />
        ))}
        <Said by="tools on offer" content={tools.join(", ")} />
      </dl>
    </>
  );
}

function Outcome({ call }: { call: Call }) {
  if (call.end?.error) return <Fault text={call.end.error.message} />;
  if (call.effect !== "model")
    return call.end?.result == null ? null : (
      <>
        <h4>Result</h4>
        <ValueView value={call.end.result} />
      </>
    );
  const { text, reasoning, calls } = replyOf(call);
  if (!text && !reasoning && calls.length === 0)
    return <p className="hint">{call.end ? "The reply was empty." : "No reply yet."}</p>;
  return (
    <>
      <h4>Reply</h4>
      <dl className="value-view">
        <Said by="reasoning" content={reasoning} />
        <Said by="assistant" content={text} calls={calls} />
      </dl>
    </>
  );
}

/** `isLive`: the run is at work, so a call with no end is under way. */
export function CallView({
  run,
  call,
  isLive,
  startsOpen = false,
}: {
  run: string;
  call: Call;
  isLive: boolean;
  startsOpen?: boolean;
}) {
  const [isOpen, setOpen] = useState(startsOpen);
  const { end } = call;
  const isQuestion = call.effect === "question";
  const unended = call.isCancelled ? "cancelled" : isQuestion ? "waiting" : isLive ? "running" : "cancelled";
  return (
    <div className="call">
      <button type="button" className="row" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <StatusIcon status={end ? (end.error ? "failed" : "succeeded") : unended} />
        <b>{call.effect}</b>
        {isQuestion ? (
          <span className="grow truncate">
            <Message text={approvalIn(call.summary)?.request ?? call.summary} />
          </span>
        ) : (
          <span className="grow truncate mono">{call.summary}</span>
        )}
        {isQuestion && end && !end.error && <span className="call-answer truncate">{firstLine(end.result)}</span>}
        {end?.reused && <Badge tone="accent">reused</Badge>}
        {end && !isQuestion && (
          <span className="hint">{[spent(end.usage), duration(end.took_ms)].filter(Boolean).join(" · ")}</span>
        )}
        <ChevronRight size={14} className="chevron" />
      </button>
      {isOpen && (
        <div className="call-body">
          {end ? (
            <Request run={run} call={call} position={end.position} />
          ) : (
            <p className="hint">The request shows once the call has ended.</p>
          )}
          <Outcome call={call} />
        </div>
      )}
    </div>
  );
}
