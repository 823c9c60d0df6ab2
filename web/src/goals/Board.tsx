import { Plus } from "lucide-react";
import { useState } from "react";
import type { Goal, Task, TaskStatus } from "../api";
import { when } from "../runs/format";
import { navigate } from "../shell/route";
import { Button, Few, LoadFault, Message } from "../ui";
import { TaskDialog } from "./dialogs";
import { PreviewCard, useOpenPreviews } from "./PreviewCard";
import { AssigneeName, excerptOf, TaskBadge, taskHref } from "./parts";
import { TaskDrawer } from "./TaskDrawer";

const COLUMNS: { title: string; statuses: TaskStatus[]; empty: string }[] = [
  { title: "To confirm", statuses: ["waiting", "blocked", "failed"], empty: "Nothing needs you." },
  { title: "In progress", statuses: ["running"], empty: "Nobody is at work." },
  { title: "Scheduled", statuses: ["queued", "deferred"], empty: "Add a task here, or ask for one in the chat." },
  { title: "Done", statuses: ["done", "cancelled"], empty: "Nothing is done yet." },
];
const MOST_SHOWN = 30;

/** Why it stands where it does, or what came of it. */
function noteOf(task: Task, tasks: Task[]) {
  if (task.status === "deferred" && task.not_before) return `Starts ${when(task.not_before)}`;
  if (task.status === "done") return excerptOf(task);
  const awaited = task.needs.flatMap((need) => tasks.find(({ id, status }) => id === need && status !== "done") ?? []);
  const isHeld = task.status === "queued" && awaited.length > 0;
  return isHeld ? `After: ${awaited.map(({ title }) => title).join(", ")}` : task.reason;
}

function TaskCard({ task, note }: { task: Task; note: string | null }) {
  return (
    <article className="card task">
      <a className="row-link lines" href={taskHref(task.goal, task.id)}>
        {task.title}
      </a>
      {note && (
        <p className="hint clamp">
          <Message text={note.slice(0, 300)} />
        </p>
      )}
      <footer className="row hint">
        <AssigneeName assignee={task.assignee} />
        <span className="grow" />
        {task.priority !== 0 && <span className="priority">Priority {task.priority}</span>}
        <TaskBadge status={task.status} />
      </footer>
    </article>
  );
}

interface Props {
  goal: Goal;
  tasks: Task[];
  /** The task whose drawer is open. */
  opened: string | null;
  onChanged(): void;
}

export function Board({ goal, tasks, opened, onChanged }: Props) {
  const { data: previews = [], error, reload } = useOpenPreviews(goal.id);
  const [isAdding, setAdding] = useState(false);
  const task = tasks.find(({ id }) => id === opened);
  function changed() {
    setAdding(false);
    reload();
    onChanged();
  }
  return (
    <div className="board">
      {COLUMNS.map(({ title, statuses, empty }) => {
        const own = tasks
          .filter(({ status }) => statuses.includes(status))
          .sort((a, b) => (title === "Done" ? b.updated - a.updated : b.priority - a.priority));
        const asks = title === "To confirm";
        const cards = [
          ...(asks ? previews : []).map((it) => <PreviewCard key={it.id} preview={it} onDecided={changed} />),
          ...own.map((it) => <TaskCard key={it.id} task={it} note={noteOf(it, tasks)} />),
        ];
        return (
          <section key={title} className="column" aria-label={title}>
            <header className="row">
              <h2>{title}</h2>
              <span className="muted grow">{cards.length}</span>
              {title === "Scheduled" && (
                <Button small icon={Plus} onClick={() => setAdding(true)}>
                  New task
                </Button>
              )}
            </header>
            {asks && <LoadFault error={error} />}
            {cards.length === 0 && <p className="hint">{empty}</p>}
            <Few most={MOST_SHOWN} items={cards} />
          </section>
        );
      })}
      {isAdding && <TaskDialog goal={goal.id} tasks={tasks} onClose={() => setAdding(false)} onDone={changed} />}
      {task && (
        <TaskDrawer
          key={task.id}
          task={task}
          tasks={tasks}
          onChanged={onChanged}
          onClose={() => navigate(taskHref(goal.id), { replace: true })}
        />
      )}
    </div>
  );
}
