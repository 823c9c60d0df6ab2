import { type ReactNode, useState } from "react";
import { type Assignee, api, type Goal, type Task } from "../api";
import { period } from "../runs/format";
import { Button, Dialog, Fault, Field, InputField, useAction } from "../ui";
import { AssigneeField, isOver } from "./parts";

interface Words {
  title: string;
  description: string;
}

interface FormProps {
  title: string;
  verb: string;
  words: Words;
  examples: Words;
  onClose(): void;
  onSubmit(words: Words): Promise<unknown>;
  children: ReactNode;
}

/** A form that begins with a title and a description. */
function TitledDialog({ title, verb, words: first, examples, onClose, onSubmit, children }: FormProps) {
  const [words, setWords] = useState({ title: first.title, description: first.description });
  const { isBusy, fault, act } = useAction();
  const bound = (name: keyof Words) => ({
    value: words[name],
    placeholder: examples[name],
    onChange: ({ target }: { target: { value: string } }) => setWords({ ...words, [name]: target.value }),
  });
  return (
    <Dialog
      title={title}
      onClose={onClose}
      onSubmit={() => act(() => onSubmit(words))}
      actions={
        <>
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" disabled={isBusy}>
            {verb}
          </Button>
        </>
      }
    >
      <Field label="Title">{(id) => <input id={id} required pattern=".*\S.*" {...bound("title")} />}</Field>
      <Field label="Description">{(id) => <textarea id={id} className="roomy" {...bound("description")} />}</Field>
      {children}
      <Fault text={fault} />
    </Dialog>
  );
}

const BLANK = { title: "", description: "" };
const HOUR_MS = 3_600_000;
const HEARTBEATS_MS = [HOUR_MS / 4, HOUR_MS, 6 * HOUR_MS, 24 * HOUR_MS];

/** Makes a goal, or edits the one that is given. */
export function GoalDialog({ goal, onClose, onDone }: { goal?: Goal; onClose(): void; onDone(goal: Goal): void }) {
  const [before] = useState(goal);
  const [heartbeatMs, setHeartbeatMs] = useState(before?.heartbeat_ms ?? 0);
  const [tokens, setTokens] = useState(String(before?.budget.tokens ?? ""));
  const [cost, setCost] = useState(String(before?.budget.cost ?? ""));
  function submit(words: Words) {
    const budget = { tokens: tokens ? Number(tokens) : undefined, cost: cost ? Number(cost) : undefined };
    const isKept = heartbeatMs === (before?.heartbeat_ms ?? 0);
    const change = { ...words, budget, heartbeat: isKept ? undefined : heartbeatMs ? `${heartbeatMs}ms` : "off" };
    return (before ? api.changeGoal(before.id, change) : api.createGoal(change)).then(onDone);
  }
  return (
    <TitledDialog
      title={before ? "Edit the goal" : "New goal"}
      verb={before ? "Save" : "Create the goal"}
      words={before ?? BLANK}
      examples={{ title: "Launch the newsletter", description: "What is wanted, and how to tell that it is met" }}
      onClose={onClose}
      onSubmit={submit}
    >
      <Field label="Heartbeat" hint="At each heartbeat the assistant looks at the goal, and plans what comes next.">
        {(id) => (
          <select id={id} value={heartbeatMs} onChange={({ target }) => setHeartbeatMs(Number(target.value))}>
            {[...new Set([0, ...HEARTBEATS_MS, before?.heartbeat_ms ?? 0])].map((ms) => (
              <option key={ms} value={ms}>
                {ms ? `Every ${period(ms)}` : "None: only run its tasks"}
              </option>
            ))}
          </select>
        )}
      </Field>
      <div className="field-pairs">
        <InputField
          label="Most tokens"
          type="number"
          min={1}
          placeholder="No limit"
          value={tokens}
          onChange={setTokens}
        />
        <InputField
          label="Most cost"
          type="number"
          min={0}
          step="any"
          placeholder="No limit"
          value={cost}
          onChange={setCost}
        />
      </div>
    </TitledDialog>
  );
}

interface TaskProps {
  goal: string;
  tasks: Task[];
  onClose(): void;
  onDone(): void;
}

export function TaskDialog({ goal, tasks, onClose, onDone }: TaskProps) {
  const [assignee, setAssignee] = useState<Assignee>({ kind: "assistant", name: null });
  const [priority, setPriority] = useState("0");
  const [needs, setNeeds] = useState<string[]>([]);
  const [unfinished] = useState(() => tasks.filter((task) => !isOver(task)));
  return (
    <TitledDialog
      title="New task"
      verb="Add the task"
      words={BLANK}
      examples={{ title: "Draft the first issue", description: "All that its assignee needs to know" }}
      onClose={onClose}
      onSubmit={(words) => api.addTask(goal, { ...words, assignee, priority: Number(priority), needs }).then(onDone)}
    >
      <div className="field-pairs">
        <AssigneeField value={assignee} onChange={setAssignee} />
        <InputField label="Priority" note="higher goes first" type="number" value={priority} onChange={setPriority} />
      </div>
      {unfinished.length > 0 && (
        <fieldset className="needs">
          <legend>Only after</legend>
          {unfinished.map(({ id, title }) => (
            <label key={id} className="row">
              <input
                type="checkbox"
                checked={needs.includes(id)}
                onChange={({ target }) =>
                  setNeeds(target.checked ? [...needs, id] : needs.filter((need) => need !== id))
                }
              />
              <span className="truncate">{title}</span>
            </label>
          ))}
        </fieldset>
      )}
    </TitledDialog>
  );
}
