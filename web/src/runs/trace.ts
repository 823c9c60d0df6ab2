import type { Failure, Json, Report, RunEvent, Status, Usage, Waiting } from "../api";
import { nameOf } from "../canvas/model";

/** A request of a model, a tool, a server or a person. */
export interface Call {
  address: string;
  node: string;
  effect: string;
  summary: string;
  /** What has streamed so far. */
  text: string;
  reasoning: string;
  retrying?: string;
  isCancelled?: boolean;
  /** How many events of the log came before it. */
  after: number;
  /** `position` counts its visit's calls of the same effect that ended earlier. */
  end?: Extract<RunEvent, { event: "effect_finished" }> & { step: number; position: number };
}

export interface TracedVisit {
  address: string;
  node: string;
  path: string;
  kind: string;
  depth: number;
  input: Json;
  at: number;
  step: number;
  end?: { step: number; at: number; output?: Json; error?: Failure };
  /** It failed, and the run went on by its `on_error`. */
  isCaught?: boolean;
  outer?: TracedVisit;
  inside: TracedVisit[];
  calls: Call[];
  /** With that of the visits inside it. */
  usage: Usage;
}

/** `clock` is the time since the start, with waits for people and restarts cut short. */
export interface Logged {
  event: RunEvent;
  clock: number;
}

const LONGEST_IDLE_MS = 500;

export const visitOf = (call: string) => call.split(":", 1)[0] ?? "";
const outerOf = (visit: string) => visit.slice(0, Math.max(0, visit.lastIndexOf("/"))).replace(/[[(][\d.]+[\])]$/, "");

function spend(total: Usage, { input_tokens, output_tokens, cost, unpriced_tokens }: Usage) {
  total.input_tokens += input_tokens;
  total.output_tokens += output_tokens;
  if (cost !== undefined) total.cost = (total.cost ?? 0) + cost;
  if (unpriced_tokens) total.unpriced_tokens = (total.unpriced_tokens ?? 0) + unpriced_tokens;
}

/**
 * A run as its events tell it. Each event is added in constant time, and nothing is copied.
 * A step is a count of events in `log`, which holds the durable ones alone, and so is the same after a reload.
 */
export class Trace {
  readonly log: Logged[] = [];
  readonly visits: TracedVisit[] = [];
  readonly byAddress = new Map<string, TracedVisit>();
  readonly byPath = new Map<string, TracedVisit[]>();
  readonly calls: Call[] = [];
  readonly open = new Map<string, Call>();
  readonly routes: (Extract<RunEvent, { event: "routed" }> & { step: number })[] = [];
  readonly emitted: { step: number; text: string }[] = [];
  readonly warnings = new Set<string>();
  readonly usage: Usage = { input_tokens: 0, output_tokens: 0 };
  waiting: Waiting[] = [];
  /** Of the last stop, until the run goes on. */
  report?: Report;
  private resumedAt = 0;
  private readonly endedCalls = new Map<string, number>();

  get status(): Status {
    return this.report?.interrupted ? "interrupted" : (this.report?.status ?? "running");
  }

  /** Each visit followed by those inside it, however the branches took turns. */
  outline(): TracedVisit[] {
    const listed: TracedVisit[] = [];
    function list(visit: TracedVisit) {
      listed.push(visit);
      visit.inside.forEach(list);
    }
    this.visits.filter((visit) => !visit.outer).forEach(list);
    return listed;
  }

  clockAt(step: number) {
    return this.log[step - 1]?.clock ?? 0;
  }

  /** What the clock of a running run shows at a time after its last event. */
  clockWhen(now: number) {
    const last = this.log.at(-1);
    return last ? last.clock + Math.max(0, now - Math.max(last.event.at, this.resumedAt)) : 0;
  }

  add(event: RunEvent) {
    switch (event.event) {
      case "run_stopped":
        this.report = event;
        this.waiting = event.status === "waiting" ? event.waiting : [];
        return;
      case "waiting":
        this.waiting = event.waiting;
        return;
      case "warning":
        this.warnings.add(event.node ? `\`${event.node}\`: ${event.text}` : event.text);
        return;
      case "progress":
        return;
    }
    this.report = undefined;
    switch (event.event) {
      case "run_resumed":
        this.resumedAt = event.at;
        return;
      case "effect_started":
        Object.assign(this.call(event), { effect: event.effect, summary: event.summary, text: "", reasoning: "" });
        return;
      case "text":
      case "reasoning": {
        const call = this.call(event);
        call[event.event] = event.whole ? event.text : call[event.event] + event.text;
        call.retrying = undefined;
        return;
      }
      case "retrying":
        Object.assign(this.call(event), { text: "", reasoning: "", retrying: event.why });
        return;
      case "effect_cancelled": {
        const call = this.open.get(event.address);
        if (call) call.isCancelled = true;
        return this.close(event.address);
      }
      default:
        this.record(event);
    }
  }

  private record(event: RunEvent) {
    const last = this.log.at(-1);
    const isWork = event.event === "effect_finished" && event.effect !== "question" && event.effect !== "timer";
    const longest = LONGEST_IDLE_MS + (isWork ? event.took_ms : 0);
    const clock = last ? last.clock + Math.min(longest, Math.max(0, event.at - last.event.at)) : 0;
    const step = this.log.push({ event, clock });

    if (event.event === "node_started") this.begin(event, step);
    else if (event.event === "routed") {
      this.routes.push({ ...event, step });
      const visit = this.byAddress.get(event.address);
      if (visit) visit.isCaught = event.on_error;
    } else if (event.event === "emitted") this.emitted.push({ step, text: event.text });
    else if (event.event === "node_finished" || event.event === "node_failed") {
      const visit = this.byAddress.get(event.address);
      if (visit) visit.end = { ...event, step };
    } else if (event.event === "effect_finished") {
      const [call, address] = [this.call(event), visitOf(event.address)];
      const kind = `${address} ${event.effect}`;
      const position = this.endedCalls.get(kind) ?? 0;
      this.endedCalls.set(kind, position + 1);
      Object.assign(call, { effect: event.effect, summary: event.summary || call.summary, text: "", reasoning: "" });
      call.end = { ...event, step, position };

      this.close(event.address);
      spend(this.usage, event.usage);
      for (let visit = this.byAddress.get(address); visit; visit = visit.outer) spend(visit.usage, event.usage);
    }
  }

  private begin(event: Extract<RunEvent, { event: "node_started" }>, step: number) {
    const { address, node_path: path, kind, depth, input, at } = event;
    const node = nameOf(path);
    const [outer, usage] = [this.byAddress.get(outerOf(address)), { input_tokens: 0, output_tokens: 0 }];
    const visit: TracedVisit = {
      address,
      node,
      path,
      kind,
      depth,
      input,
      at,
      step,
      outer,
      usage,
      inside: [],
      calls: [],
    };
    outer?.inside.push(visit);
    this.visits.push(visit);
    this.byAddress.set(address, visit);
    if (!this.byPath.get(path)?.push(visit)) this.byPath.set(path, [visit]);
  }

  /** The call under way at an address. Its start may have been missed around a new connection. */
  private call({ address, node }: { address: string; node: string }): Call {
    const known = this.open.get(address);
    if (known) return known;
    const call = { address, node, effect: "model", summary: "", text: "", reasoning: "", after: this.log.length };
    const visit = this.byAddress.get(visitOf(address));
    visit?.calls.push(call);
    // A resumed run goes on in the visit that failed.
    if (visit?.end?.error) for (let at: typeof visit.outer = visit; at; at = at.outer) at.end = undefined;
    this.calls.push(call);
    this.open.set(address, call);
    return call;
  }

  private close(address: string) {
    this.open.delete(address);
    this.waiting = this.waiting.filter((question) => question.address !== address);
  }
}
