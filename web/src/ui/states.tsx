import { LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import { createElement, Fragment, type ReactNode } from "react";
import { messageOf } from "../api";
import { Button, type Tone } from "./basics";

/** A message of the server's, with the names in backticks set as code. */
export function Message({ text }: { text: string }) {
  const parts = text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? createElement("code", null, part) : part));
  return createElement(Fragment, null, ...parts);
}

export function Empty({
  icon: Icon,
  title,
  action,
  children,
}: {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon size={22} />
      </span>
      <h2>{title}</h2>
      {children && <p className="muted">{children}</p>}
      {action}
    </div>
  );
}

export function ErrorState({ error, retry }: { error: unknown; retry?: () => void }) {
  return (
    <Empty icon={TriangleAlert} title="That did not work" action={retry && <Button onClick={retry}>Try again</Button>}>
      <span role="alert">
        <Message text={messageOf(error)} />
      </span>
    </Empty>
  );
}

/** In place of what is still loading, or has failed to. */
export function Unloaded({ error, retry }: { error: unknown; retry: () => void }) {
  if (error) return <ErrorState error={error} retry={retry} />;
  return (
    <div className="empty muted" role="status" aria-label="Loading">
      <LoaderCircle className="spin" size={22} />
    </div>
  );
}

export function Banner({
  tone = "info",
  actions,
  children,
}: {
  tone?: Tone;
  actions?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className={`banner row tone-${tone}`} role={tone === "danger" || tone === "warn" ? "alert" : "status"}>
      <div className="grow">{children}</div>
      {actions}
    </div>
  );
}

export function Fault({ text }: { text: string | undefined }) {
  return text ? (
    <Banner tone="danger">
      <span className="lines">
        <Message text={text} />
      </span>
    </Banner>
  ) : null;
}

/** Over what was loaded before, when loading it again has failed. */
export function LoadFault({ error }: { error: unknown }) {
  return error ? <Fault text={messageOf(error)} /> : null;
}
