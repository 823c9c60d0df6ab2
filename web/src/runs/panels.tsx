import { ChevronLeft, ChevronRight, GitFork, X } from "lucide-react";
import { useState } from "react";
import type { GraphNode, RunWorkflow } from "../api";
import { KindIcon } from "../canvas";
import { href } from "../shell/route";
import { Banner, Button, Fault, Message } from "../ui";
import { CallView } from "./CallView";
import { count, firstLine } from "./format";
import { useNow } from "./hooks";
import type { Moment } from "./moment";
import { Clipped, Figures, RunFault, Section, StatusBadge, StatusIcon, ValueSection } from "./parts";
import type { Call, TracedVisit } from "./trace";

const MOST_STREAMS = 4;
const MOST_LISTED = 50;

function Streams({ calls }: { calls: Iterable<Call> }) {
  const speaking = [...calls].filter(
    (call) => !call.end && !call.isCancelled && (call.text || call.reasoning || call.retrying),
  );
  return speaking.slice(0, MOST_STREAMS).map((call) => (
    <Section
      key={call.address}
      title={`${call.node} is ${call.retrying ? "trying again" : call.text ? "writing" : "thinking"}`}
    >
      <div className="run-stream">
        <p className={call.text ? "lines caret" : "lines muted"}>{call.retrying ?? (call.text || call.reasoning)}</p>
      </div>
    </Section>
  ));
}

export function RunPanel({ moment, stored }: { moment: Moment; stored: RunWorkflow }) {
  const { trace, isNow } = moment;
  const isRunning = trace.status === "running";
  const now = useNow(isRunning);
  const report = isNow ? trace.report : undefined;

  const emitted = moment.begun(trace.emitted);
  return (
    <>
      <Figures ms={trace.report?.time_ms ?? trace.clockWhen(now)} usage={trace.report?.usage ?? trace.usage} />
      {report?.error && <RunFault error={report.error} />}
      {isNow && trace.status === "interrupted" && (
        <Banner tone="warn">This run was interrupted. Resume it to go on from its last result.</Banner>
      )}
      {[...trace.warnings].slice(0, MOST_LISTED).map((text) => (
        <Banner key={text} tone="warn">
          <Message text={text} />
        </Banner>
      ))}
      {isNow && isRunning && <Streams calls={trace.open.values()} />}
      <ValueSection title="Output" value={report?.output} />
      {emitted.length > 0 && (
        <Section title="Emitted">
          <div className="value-view">
            <Clipped value={emitted.map(({ text }) => text).join("\n")} />
          </div>
        </Section>
      )}
      <ValueSection title="Input" value={stored.input} />
      <p className="hint">
        Started {new Date(stored.row.started).toLocaleString()}
        {stored.forked_from && (
          <>
            , as a fork of{" "}
            <a className="mono" href={href.runs(stored.forked_from)}>
              {stored.forked_from}
            </a>
          </>
        )}
        . Select a node to see its prompts, calls and output.
      </p>
    </>
  );
}

function VisitDetail({
  run,
  moment,
  visit,
  onVisit,
}: {
  run: string;
  moment: Moment;
  visit: TracedVisit;
  onVisit(visit: TracedVisit): void;
}) {
  const [listed, setListed] = useState(MOST_LISTED);
  const end = moment.endOf(visit);
  const [calls, inside] = [moment.callsOf(visit), moment.begun(visit.inside)];
  const isLive = moment.statusOf(visit) === "running";
  const more = (all: unknown[]) =>
    all.length > listed && (
      <Button small onClick={() => setListed(listed * 2)}>
        Show more of {all.length}
      </Button>
    );
  return (
    <>
      <Figures
        ms={end && end.at - visit.at}
        usage={end || moment.isNow ? visit.usage : { input_tokens: 0, output_tokens: 0 }}
      />
      <Fault text={end?.error?.message} />
      {moment.isNow && isLive && <Streams calls={calls} />}
      <ValueSection title="Output" value={end?.output} />
      <ValueSection title="Input" value={visit.input} />
      {calls.length > 0 && (
        <Section title="Calls">
          {calls.slice(0, listed).map((call) => (
            <CallView
              key={`${call.address} ${call.after}`}
              run={run}
              call={moment.endOf(call) ? call : { ...call, end: undefined }}
              isLive={isLive}
              startsOpen={calls.length === 1 && !!end}
            />
          ))}
          {more(calls)}
        </Section>
      )}
      {inside.length > 0 && (
        <Section title={`${count(inside.length, "visit")} inside`}>
          {inside.slice(0, listed).map((inner) => (
            <div key={inner.step} className="call">
              <button type="button" className="row" onClick={() => onVisit(inner)}>
                <StatusIcon status={moment.statusOf(inner)} />
                <b>{inner.node}</b>
                <span className="grow truncate muted">{firstLine(moment.endOf(inner)?.output)}</span>
                <ChevronRight size={14} className="chevron" />
              </button>
            </div>
          ))}
          {more(inside)}
        </Section>
      )}
    </>
  );
}

interface NodeProps {
  run: string;
  moment: Moment;
  /** The node on the canvas. The visit may be inside it, in a callee or an `each`. */
  node: GraphNode;
  visit: TracedVisit | undefined;
  onVisit(visit: TracedVisit): void;
  onFork?(): void;
  onClose(): void;
}

export function NodePanel({ run, moment, node, visit, onVisit, onFork, onClose }: NodeProps) {
  const visits = moment.begun(moment.trace.byPath.get(visit?.path ?? node.path));
  const at = visit ? visits.indexOf(visit) : -1;
  const [previous, next] = [visits[at - 1], visits[at + 1]];
  return (
    <>
      <header className="row">
        <KindIcon kind={visit && visit.path !== node.path ? visit.kind : node.kind} size={32} />
        <div className="grow">
          <h2 className="truncate">{visit?.node ?? node.name}</h2>
          <p className="hint mono truncate">{visit?.address ?? node.path}</p>
        </div>
        {visit && <StatusBadge status={moment.statusOf(visit)} />}
        <Button variant="ghost" small icon={X} label="Back to the whole run" onClick={onClose} />
      </header>
      <div className="row">
        {onFork && (
          <Button small icon={GitFork} onClick={onFork}>
            Edit and fork from here
          </Button>
        )}
        <span className="grow" />
        {visits.length > 1 && (
          <>
            <Button
              variant="ghost"
              small
              icon={ChevronLeft}
              label="Previous visit"
              disabled={!previous}
              onClick={() => previous && onVisit(previous)}
            />
            <span className="hint">
              Visit {at + 1} of {visits.length}
            </span>
            <Button
              variant="ghost"
              small
              icon={ChevronRight}
              label="Next visit"
              disabled={!next}
              onClick={() => next && onVisit(next)}
            />
          </>
        )}
      </div>
      {visit ? (
        <VisitDetail key={visit.address} run={run} moment={moment} visit={visit} onVisit={onVisit} />
      ) : (
        <p className="muted">
          {moment.isNow && moment.trace.status === "succeeded"
            ? "The run did not take a route to this node."
            : "The run has not reached this node."}
        </p>
      )}
    </>
  );
}
