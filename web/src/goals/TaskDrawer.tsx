import { Zap } from "lucide-react";
import { useEffect, useState } from "react";
import { api, type Task, type TaskAction } from "../api";
import { Composer } from "../chat/Composer";
import { Markdown } from "../chat/Markdown";
import { Steps } from "../chat/TurnView";
import { Question } from "../inbox/Question";
import { ago, when } from "../runs/format";
import { useTrace } from "../runs/hooks";
import { CopyButton, Section } from "../runs/parts";
import { href } from "../shell/route";
import { Banner, Button, Dialog, Fault, Message, useAction } from "../ui";
import { AssigneeName, Diagnostics, Facts, isOver, POLL_MS, TaskBadge } from "./parts";
import { TaskActions } from "./TaskActions";

function Work({ run, onAnswered }: { run: string; onAnswered(): void }) {
  const { trace, error, follow } = useTrace(run);
  // A task is marked as running a moment before its run is stored.
  useEffect(() => {
    const timer = error ? setTimeout(follow, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [error, follow]);
  return (
    <Section title="Work so far">
      {trace.calls.length + trace.waiting.length === 0 && <p className="hint">Nothing yet.</p>}
      <Steps run={run} calls={trace.calls} isLive={trace.status === "running"} hasReply={false} />
      {trace.waiting.map((waiting) => (
        <Question key={waiting.id} run={run} waiting={waiting} onAnswered={onAnswered} />
      ))}
    </Section>
  );
}

type Perform = (action: TaskAction) => Promise<unknown>;

function Steering({ canInterrupt, perform }: { canInterrupt: boolean; perform: Perform }) {
  const [note, setNote] = useState("A message reaches the assignee at its next step.");
  const { fault, act } = useAction();
  const send = (text: string) =>
    perform({ action: "message", text }).then(() => setNote("Sent. The assignee reads it at its next step."));
  const interrupt = () => perform({ action: "interrupt" }).then(() => setNote("The step in hand was interrupted."));
  return (
    <div className="field task-steering">
      <Fault text={fault} />
      <Composer onSend={send}>
        {canInterrupt && (
          <Button small variant="danger" icon={Zap} title="Cut the step in hand short" onClick={() => act(interrupt)}>
            Interrupt
          </Button>
        )}
      </Composer>
      <p className="hint" role="status">
        {note}
      </p>
    </div>
  );
}

interface Props {
  task: Task;
  tasks: Task[];
  onChanged(): void;
  onClose(): void;
}

export function TaskDrawer({ task, tasks, onChanged, onClose }: Props) {
  const { id, status, run, reason, result, description, not_before, messages = [] } = task;
  const perform: Perform = (action) => api.actOnTask(id, action).finally(onChanged);
  const isAtWork = status === "running" || status === "waiting";
  const needs = tasks.filter((other) => task.needs.includes(other.id)).map(({ title }) => title);
  return (
    <Dialog
      side
      title={task.title}
      onClose={onClose}
      actions={!isOver(task) && <Steering canInterrupt={status === "running"} perform={perform} />}
    >
      <div className="row">
        <span role="status" aria-label="Task status" className="row">
          <TaskBadge status={status} />
        </span>
        <span className="hint grow">{ago(task.updated)}</span>
        {run && <a href={href.runs(run)}>Open the run</a>}
      </div>
      {reason && status !== "waiting" && (
        <Banner tone={status === "failed" ? "danger" : status === "blocked" ? "warn" : "neutral"}>
          <span className="lines">
            <Message text={reason} />
          </span>
        </Banner>
      )}
      {description && <p className="lines">{description}</p>}
      <Facts
        facts={[
          ["Assignee", <AssigneeName key="assignee" assignee={task.assignee} />],
          ["Priority", String(task.priority)],
          ["After", needs.join("\n")],
          ["Starts", status === "deferred" && not_before && when(not_before)],
          ...messages.map((text): [string, string] => ["You said", text]),
        ]}
      />
      <TaskActions task={task} perform={perform} />
      {result && (
        <Section title="Result" action={<CopyButton value={result} label="Copy the result" />}>
          <Markdown text={result} />
        </Section>
      )}
      {run && isAtWork && <Work key={run} run={run} onAnswered={onChanged} />}
      <Diagnostics
        facts={[
          ["Task", id],
          ["Run", run],
          ["Workflow", task.assignee.kind === "workflow" && task.assignee.name],
        ]}
      />
    </Dialog>
  );
}
