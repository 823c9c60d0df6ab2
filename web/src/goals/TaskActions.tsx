import { Ban, CalendarClock, CircleCheck, CirclePause, RotateCw, UserRoundPen } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Task, TaskAction } from "../api";
import { Button, Fault, Field, Form, useAction } from "../ui";
import { AssigneeField, isOver } from "./parts";

const ICONS = { Complete: CircleCheck, Block: CirclePause, Defer: CalendarClock, Reassign: UserRoundPen, Cancel: Ban };
type Verb = keyof typeof ICONS;

/** This time tomorrow, as a `datetime-local` field writes it. */
function tomorrow() {
  const at = new Date(Date.now() + 24 * 3_600_000);
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function ActionForm({ verb, task, onSubmit }: { verb: Verb; task: Task; onSubmit(action: TaskAction): void }) {
  const [text, setText] = useState(verb === "Defer" ? tomorrow : "");
  const [assignee, setAssignee] = useState(task.assignee);
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>("input, textarea, select, button")?.focus(), []);
  const bound = { value: text, onChange: ({ target }: { target: { value: string } }) => setText(target.value) };
  const actions: Record<Verb, TaskAction> = {
    Complete: { action: "complete", result: text || undefined },
    Block: { action: "block", reason: text },
    Defer: { action: "defer", until: new Date(text).getTime() },
    Reassign: { action: "reassign", assignee },
    Cancel: { action: "cancel" },
  };
  return (
    <Form ref={form} className="stack task-form" onSubmit={() => onSubmit(actions[verb])}>
      {verb === "Complete" && (
        <Field label="Result" note="optional">
          {(id) => <textarea id={id} className="roomy" {...bound} />}
        </Field>
      )}
      {verb === "Block" && <Field label="Reason">{(id) => <input id={id} required {...bound} />}</Field>}
      {verb === "Defer" && (
        <Field label="Until">{(id) => <input id={id} type="datetime-local" required {...bound} />}</Field>
      )}
      {verb === "Reassign" && <AssigneeField value={assignee} onChange={setAssignee} />}
      <div className="row">
        <Button type="submit" variant={verb === "Cancel" ? "danger" : "primary"}>
          {verb} the task
        </Button>
        {(task.status === "running" || task.status === "waiting") && (
          <span className="hint">This stops the work in hand.</span>
        )}
      </div>
    </Form>
  );
}

export function TaskActions({ task, perform }: { task: Task; perform(action: TaskAction): Promise<unknown> }) {
  const [chosen, choose] = useState<Verb>();
  const { fault, act } = useAction();
  const { status } = task;
  const verbs = (Object.keys(ICONS) as Verb[]).filter(
    (verb) => !isOver(task) && !(verb === "Block" && status === "blocked"),
  );
  const submit = (action: TaskAction) => act(() => perform(action).then(() => choose(undefined)));
  const retry = { failed: "Try again", blocked: "Unblock", deferred: "Start now", cancelled: "Try again" }[
    status as string
  ];
  return (
    <div className="stack task-actions">
      <div className="row question-options">
        {retry && (
          <Button small variant="primary" icon={RotateCw} onClick={() => submit({ action: "retry" })}>
            {retry}
          </Button>
        )}
        {verbs.map((verb) => (
          <Button
            key={verb}
            small
            icon={ICONS[verb]}
            aria-pressed={verb === chosen}
            onClick={() => choose(verb === chosen ? undefined : verb)}
          >
            {verb}
          </Button>
        ))}
      </div>
      {chosen && !isOver(task) && <ActionForm key={chosen} verb={chosen} task={task} onSubmit={submit} />}
      <Fault text={fault} />
    </div>
  );
}
