import { useCallback, useEffect, useState } from "react";
import { followRun } from "../api";
import { Trace } from "./trace";

/** However fast events come, the page is drawn no more often than this. */
const DRAW_EVERY_MS = 80;

/** Follows a run. `trace` changes in place, and `version` with it. The stream ends at a failure, so a resume needs `follow`. */
export function useTrace(run: string | undefined) {
  const [state, setState] = useState(() => ({ trace: new Trace(), version: 0 }));
  const [isConnected, setConnected] = useState(true);
  const [error, setError] = useState<unknown>();
  const [round, setRound] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new round follows afresh
  useEffect(() => {
    if (run === undefined) return;
    let trace = new Trace();
    let timer: number | undefined;
    function draw() {
      timer = undefined;
      setState(({ version }) => ({ trace, version: version + 1 }));
    }
    setError(undefined);
    const stop = followRun(run, {
      onEvents(events) {
        for (const event of events) {
          // A run that begins again on a mended file voids all that came before.
          if (event.event === "run_started") trace = new Trace();
          trace.add(event);
        }
        timer ??= window.setTimeout(draw, DRAW_EVERY_MS);
      },
      onConnection: setConnected,
      onError: setError,
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [run, round]);
  return { ...state, isConnected, error, follow: useCallback(() => setRound((old) => old + 1), []) };
}

export function useNow(isTicking: boolean) {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (!isTicking) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), 500);
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}
