import {
  Ban,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  Copy,
  Hand,
  LoaderCircle,
  type LucideIcon,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { asText, isObject, type Json, type RunError, type Status, type Usage } from "../api";
import { Badge, Banner, Button, copyText, Message, type Tone, toast } from "../ui";
import { cost, count, duration, tokensOf } from "./format";

type AnyStatus = Status | "pending" | "skipped";

const LOOKS: Record<AnyStatus, [Tone, LucideIcon]> = {
  running: ["info", LoaderCircle],
  succeeded: ["ok", CircleCheck],
  failed: ["danger", CircleX],
  waiting: ["warn", Hand],
  interrupted: ["warn", CirclePause],
  cancelled: ["neutral", Ban],
  pending: ["neutral", CircleDashed],
  skipped: ["neutral", CircleDashed],
};

export const toneOf = (status: AnyStatus) => LOOKS[status][0];

export function StatusIcon({ status, size = 14 }: { status: AnyStatus; size?: number }) {
  const [tone, Icon] = LOOKS[status];
  return <Icon size={size} className={`status-icon tone-${tone} ${status === "running" ? "spin" : ""}`} />;
}

export function StatusBadge({ status }: { status: AnyStatus }) {
  return (
    <Badge tone={toneOf(status)}>
      <StatusIcon status={status} size={12} />
      {status}
    </Badge>
  );
}

export function RunFault({ error, actions }: { error: RunError; actions?: ReactNode }) {
  return (
    <Banner tone="danger" actions={actions}>
      <p className="lines">
        {error.node && (
          <>
            In <code>{error.node}</code>:{" "}
          </>
        )}
        <Message text={error.message} />
      </p>
      {error.help && (
        <p className="lines muted">
          <Message text={error.help} />
        </p>
      )}
    </Banner>
  );
}

export function CopyButton({ value, label = "Copy" }: { value: unknown; label?: string }) {
  async function copy() {
    await copyText(asText(value));
    toast.ok("Copied");
  }
  return <Button variant="ghost" small icon={Copy} label={label} onClick={() => copy().catch(toast.error)} />;
}

const MOST_SHOWN = 4000;
const MOST_FIELDS = 40;

interface Shown {
  value: Json;
  /** Nothing is cut or scrolled out of sight, as where a person approves it. */
  isWhole?: boolean;
}

export function Clipped({ value, isWhole = false }: Shown) {
  const [isOpened, setOpened] = useState(false);
  const text = asText(value);
  const isCut = !isWhole && !isOpened && text.length > MOST_SHOWN;
  return (
    <div className={isWhole ? "clipped whole" : "clipped"}>
      <pre className={typeof value === "string" ? "prose" : undefined}>
        {isCut ? text.slice(0, MOST_SHOWN) : text || <i className="muted">empty</i>}
      </pre>
      {isCut && (
        <Button small onClick={() => setOpened(true)}>
          Show all {count(text.length, "character")}
        </Button>
      )}
    </div>
  );
}

/** An object field by field, so that text is read as it was written, with no quotes or escapes. */
export function ValueView({ value, isWhole }: Shown) {
  const fields = isObject(value)
    ? Object.entries(value).filter(([name, field]) => isWhole || name !== "reasoning" || field !== "")
    : [];
  if (fields.length === 0 || fields.length > MOST_FIELDS)
    return (
      <div className="value-view">
        <Clipped value={value} isWhole={isWhole} />
      </div>
    );
  return (
    <dl className="value-view">
      {fields.map(([name, field]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Clipped value={field} isWhole={isWhole} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Section({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="run-section" aria-label={title}>
      <header className="row">
        <h3 className="grow">{title}</h3>
        {action}
      </header>
      {children}
    </section>
  );
}

export function ValueSection({ title, value }: { title: string; value: Json | undefined }) {
  if (value === undefined || value === null || (isObject(value) && Object.keys(value).length === 0)) return null;
  return (
    <Section title={title} action={<CopyButton value={value} label={`Copy the ${title.toLowerCase()}`} />}>
      <ValueView value={value} />
    </Section>
  );
}

export function Figures({ ms, usage }: { ms: number | undefined; usage: Usage }) {
  return (
    <dl className="figures">
      <div>
        <dt>Time</dt>
        <dd>{ms === undefined ? "–" : duration(ms)}</dd>
      </div>
      <div>
        <dt>Tokens in / out</dt>
        <dd>
          {tokensOf(usage) > 0
            ? `${usage.input_tokens.toLocaleString("en")} / ${usage.output_tokens.toLocaleString("en")}`
            : "–"}
        </dd>
      </div>
      <div title={usage.cost === undefined && tokensOf(usage) > 0 ? "Give the model a price in Settings" : undefined}>
        <dt>Cost</dt>
        <dd>{cost(usage)}</dd>
      </div>
    </dl>
  );
}
