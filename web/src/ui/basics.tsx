import type { LucideIcon } from "lucide-react";
import { type ComponentProps, type KeyboardEvent, type ReactNode, useId, useState } from "react";

export type Tone = "neutral" | "accent" | "ok" | "warn" | "danger" | "info";

interface Look {
  variant?: "primary" | "plain" | "ghost" | "danger";
  icon?: LucideIcon;
  small?: boolean;
  /** The name and tooltip of a button that shows only its icon. */
  label?: string;
}

function dressed({ variant = "plain", icon: Icon, small, label }: Look, children: ReactNode, className = "") {
  return {
    className: `button ${variant} ${small ? "small" : ""} ${children ? "" : "icon-only"} ${className}`,
    "aria-label": label,
    title: label,
    children: (
      <>
        {Icon && <Icon size={small ? 14 : 15} />}
        {children}
      </>
    ),
  };
}

export function Button({ variant, icon, small, label, children, className, ...rest }: Look & ComponentProps<"button">) {
  return <button type="button" {...dressed({ variant, icon, small, label }, children, className)} {...rest} />;
}

export function LinkButton({ variant, icon, small, label, children, className, ...rest }: Look & ComponentProps<"a">) {
  return <a {...dressed({ variant, icon, small, label }, children, className)} {...rest} />;
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge tone-${tone}`}>{children}</span>;
}

/** A centred column under a heading. */
export function Page({
  title,
  subtitle,
  actions,
  children,
}: {
  title: string;
  subtitle?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className="page">
      <header className="row">
        <div className="grow">
          <h1>{title}</h1>
          {subtitle && <p className="muted">{subtitle}</p>}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

/** Ctrl+Enter submits it too. */
export function Form({ onSubmit, ...rest }: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit(): void }) {
  function onKeyDown(event: KeyboardEvent<HTMLFormElement>) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  }
  return (
    <form
      className="stack"
      onKeyDown={onKeyDown}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
      {...rest}
    />
  );
}

/** A label and a hint around the control that `children` makes with the given id. */
export function Field({
  label,
  hint,
  note,
  children,
}: {
  label: string;
  hint?: ReactNode;
  note?: ReactNode;
  children: (id: string) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="field">
      <div className="field-head">
        <label htmlFor={id}>{label}</label>
        {note && <span className="muted">{note}</span>}
      </div>
      {children(id)}
      {hint && <p className="hint">{hint}</p>}
    </div>
  );
}

type InputProps = Omit<ComponentProps<"input">, "onChange"> & {
  label: string;
  note?: string;
  onChange(typed: string): void;
};

export function InputField({ label, note, onChange, ...rest }: InputProps) {
  return (
    <Field label={label} note={note}>
      {(id) => <input id={id} onChange={({ target }) => onChange(target.value)} {...rest} />}
    </Field>
  );
}

/** The first of many items, and a button for more. */
export function Few({ most, items }: { most: number; items: ReactNode[] }) {
  const [shown, setShown] = useState(most);
  return (
    <>
      {items.slice(0, shown)}
      {items.length > shown && <Button onClick={() => setShown(shown + Math.max(most, 20))}>Show more</Button>}
    </>
  );
}

export function Tabs<T extends string>({
  tabs,
  value,
  notes,
  onChange,
}: {
  tabs: readonly T[];
  value: T;
  /** What stands after a tab's name. */
  notes?: Partial<Record<T, ReactNode>>;
  onChange: (tab: T) => void;
}) {
  function onKeyDown({ key, currentTarget }: KeyboardEvent) {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[key];
    if (step === undefined) return;
    const next = currentTarget.children[(tabs.indexOf(value) + step) % tabs.length] as HTMLElement;
    next.focus();
    next.click();
  }
  return (
    <div className="tabs" role="tablist" onKeyDown={onKeyDown}>
      {tabs.map((tab) => (
        <button key={tab} type="button" role="tab" aria-selected={tab === value} onClick={() => onChange(tab)}>
          {tab} {notes?.[tab]}
        </button>
      ))}
    </div>
  );
}
