import { useMemo, useState } from "react";
import type { GraphNode, RunWorkflow } from "../api";
import { Canvas } from "../canvas";
import { Question } from "../inbox/Question";
import { href } from "../shell/route";
import { Banner, LoadFault } from "../ui";
import { Drawer } from "./Drawer";
import { ForkDialog } from "./ForkDialog";
import { count } from "./format";
import { useTrace } from "./hooks";
import { Moment } from "./moment";
import { NodePanel, RunPanel } from "./panels";
import { isOfFile, RunToolbar } from "./RunToolbar";
import type { TracedVisit } from "./trace";

const MOST_QUESTIONS = 3;

export function RunView({ stored, reload }: { stored: RunWorkflow; reload(): void }) {
  const { row, graph } = stored;
  const { trace, version, isConnected, error, follow } = useTrace(row.run);
  const [step, setStep] = useState<number | null>(null);
  /** With no address, the node's latest visit is shown. */
  const [chosen, setChosen] = useState<{ path: string; address?: string }>();
  const [forking, setForking] = useState<{ node?: GraphNode }>();

  // biome-ignore lint/correctness/useExhaustiveDependencies: the trace changes in place, and `version` with it
  const moment = useMemo(() => new Moment(trace, step), [trace, version, step]);
  const marks = useSteady(useMemo(() => moment.marks(graph), [moment, graph]));
  const routes = useSteady(useMemo(() => [...moment.taken()], [moment]));
  const taken = useMemo(() => new Set(routes), [routes]);

  const node = chosen && graph.nodes.findLast(({ path }) => `${chosen.path}/`.startsWith(`${path}/`));
  const visits = moment.begun(chosen && trace.byPath.get(chosen.path));
  const visit = visits.findLast(({ address }) => address === chosen?.address) ?? visits.at(-1);
  const scrub = (to: number | null) => setStep(to !== null && to < trace.log.length ? to : null);
  function choose({ path, address, step: began }: TracedVisit) {
    setChosen({ path, address });
    if (began > moment.step) setStep(null);
  }

  return (
    <div className="run">
      <RunToolbar
        row={row}
        status={version > 0 && row.status !== "succeeded" ? trace.status : row.status}
        onFork={() => setForking({})}
        onChanged={() => {
          setStep(null);
          reload();
          follow();
        }}
      />
      <div className="run-body">
        <div className="run-main">
          <div className="run-canvas">
            <Canvas
              graph={graph}
              marks={marks}
              taken={taken}
              selected={node?.path ?? null}
              onSelect={(path) => setChosen(path ? { path } : undefined)}
            />
          </div>
          <Drawer moment={moment} visit={visit} onVisit={choose} onStep={scrub} />
        </div>
        <aside className="run-panel stack" aria-label={node ? "Node" : "Run"}>
          {error ? (
            <LoadFault error={error} />
          ) : (
            !isConnected && (
              <Banner tone="warn">The server does not answer. Trying again; no event will be lost.</Banner>
            )
          )}
          {trace.waiting.slice(0, MOST_QUESTIONS).map((waiting) => (
            <Question key={waiting.id} run={row.run} waiting={waiting} />
          ))}
          {trace.waiting.length > MOST_QUESTIONS && (
            <a href={href.inbox()}>{count(trace.waiting.length - MOST_QUESTIONS, "more question")} in the inbox</a>
          )}
          {node ? (
            <NodePanel
              run={row.run}
              moment={moment}
              node={node}
              visit={visit}
              onVisit={choose}
              onFork={isOfFile(row) ? () => setForking({ node }) : undefined}
              onClose={() => setChosen(undefined)}
            />
          ) : (
            <RunPanel moment={moment} stored={stored} />
          )}
        </aside>
      </div>
      {forking && (
        <ForkDialog
          stored={stored}
          node={forking.node}
          hasRun={!!forking.node && trace.byPath.has(forking.node.path)}
          onClose={() => setForking(undefined)}
        />
      )}
    </div>
  );
}

/** The same object for as long as it holds the same, so that the canvas is not drawn again for nothing. */
function useSteady<T>(value: T): T {
  // biome-ignore lint/correctness/useExhaustiveDependencies: compared by content
  return useMemo(() => value, [JSON.stringify(value)]);
}
