import { MessagesSquare, Plus, Target } from "lucide-react";
import { useState } from "react";
import { api, type Goal } from "../api";
import { ago } from "../runs/format";
import { href, navigate } from "../shell/route";
import { Badge, Button, Empty, LinkButton, LoadFault, Page, Unloaded, useLoad } from "../ui";
import { GoalDialog } from "./dialogs";
import { GoalBadge, POLL_MS, TaskProgress } from "./parts";

export function NewGoalButton() {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button variant="primary" icon={Plus} onClick={() => setOpen(true)}>
        New goal
      </Button>
      {isOpen && <GoalDialog onClose={() => setOpen(false)} onDone={({ id }) => navigate(href.goals(id))} />}
    </>
  );
}

function GoalCard({ goal: { id, title, description, status, counts, updated } }: { goal: Goal }) {
  return (
    <article className="card workflow">
      <header className="row">
        <span className="empty-icon">
          <Target size={18} />
        </span>
        <div className="grow">
          <h2 className="truncate">
            <a href={href.goals(id)}>{title}</a>
          </h2>
          <p className="row hint">
            <GoalBadge status={status} />
            {ago(updated)}
          </p>
        </div>
      </header>
      <p className="muted clamp">{description}</p>
      <footer className="row">
        <div className="grow">
          <TaskProgress counts={counts} />
        </div>
        {counts.to_confirm > 0 && <Badge tone="warn">{counts.to_confirm} to confirm</Badge>}
        {counts.in_progress > 0 && <Badge tone="info">{counts.in_progress} in progress</Badge>}
      </footer>
    </article>
  );
}

export function GoalList() {
  const { data, error, reload } = useLoad(api.listGoals, [], POLL_MS);
  const goals = data?.goals.toSorted(
    (a, b) => Number(a.status === "met") - Number(b.status === "met") || b.created - a.created,
  );
  return (
    <Page title="Goals" subtitle="Work that goes on while you are away." actions={<NewGoalButton />}>
      {!goals && <Unloaded error={error} retry={reload} />}
      {goals && <LoadFault error={error} />}
      {goals?.length === 0 && (
        <Empty
          icon={Target}
          title="No goals yet"
          action={
            <LinkButton icon={MessagesSquare} href={href.chat()}>
              Describe one in a chat
            </LinkButton>
          }
        >
          A goal has its own chat, tasks, files and budget. Say what you want, and the assistant proposes the tasks.
        </Empty>
      )}
      <div className="workflows">
        {goals?.map((goal) => (
          <GoalCard key={goal.id} goal={goal} />
        ))}
      </div>
    </Page>
  );
}
