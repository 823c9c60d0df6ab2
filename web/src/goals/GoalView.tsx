import { ChevronRight, CircleCheck, Pause, Pencil, Play, SearchX } from "lucide-react";
import { useState } from "react";
import { api, type GoalChange, hasStatus, messageOf } from "../api";
import { href, navigate } from "../shell/route";
import { Badge, Banner, Button, Empty, Fault, LinkButton, Message, Tabs, Unloaded, useAction, useLoad } from "../ui";
import { Board } from "./Board";
import { GoalDialog } from "./dialogs";
import { Files } from "./Files";
import { GoalChat } from "./GoalChat";
import { GOAL_TONES, GoalBadge, POLL_MS } from "./parts";

const TABS = ["Chat", "Tasks", "Files"] as const;

export function GoalView({ id, query }: { id: string; query: URLSearchParams }) {
  const { data: goal, error, reload } = useLoad(() => api.getGoal(id), [id], POLL_MS);
  const [isEditing, setEditing] = useState(false);
  const { isBusy, fault, act } = useAction();
  if (!goal && hasStatus(error, 404)) {
    const action = <LinkButton href={href.goals()}>Show all goals</LinkButton>;
    return <Empty icon={SearchX} title="There is no such goal" action={action} />;
  }
  if (!goal) return <Unloaded error={error} retry={reload} />;

  const { title, status, reason, counts } = goal;
  const tab = TABS.find((known) => known === query.get("tab")) ?? "Chat";
  const setStatus = (status: GoalChange["status"]) => act(() => api.changeGoal(id, { status }).then(reload));
  return (
    <div className="goal">
      <header className="toolbar">
        <a className="muted" href={href.goals()}>
          Goals
        </a>
        <ChevronRight size={14} className="muted" />
        <h1 className="truncate">{title}</h1>
        <span role="status" aria-label="Status" className="row grow">
          <GoalBadge status={status} />
        </span>
        <Button variant="ghost" icon={Pencil} onClick={() => setEditing(true)}>
          Edit
        </Button>
        {status !== "met" && (
          <Button variant="ghost" icon={CircleCheck} disabled={isBusy} onClick={() => setStatus("met")}>
            Mark as met
          </Button>
        )}
        <Button
          icon={status === "active" ? Pause : Play}
          aria-busy={isBusy}
          onClick={() => setStatus(status === "active" ? "paused" : "active")}
        >
          {status === "active" ? "Pause" : status === "met" ? "Reopen" : "Resume"}
        </Button>
      </header>
      <Tabs
        tabs={TABS}
        value={tab}
        notes={{ Tasks: counts.to_confirm > 0 && <Badge tone="warn">{counts.to_confirm} to confirm</Badge> }}
        onChange={(tab) => navigate(href.goals(id, { tab }), { replace: true })}
      />
      <div className="editor-banners">
        <Fault text={fault ?? (error ? messageOf(error) : undefined)} />
        {status === "out_of_budget" ? (
          <Banner
            tone="warn"
            actions={
              <Button small onClick={() => setEditing(true)}>
                Raise the budget
              </Button>
            }
          >
            Its budget is spent, so no task starts.
          </Banner>
        ) : (
          reason && (
            <Banner tone={GOAL_TONES[status]}>
              <Message text={reason} />
            </Banner>
          )
        )}
      </div>
      {tab === "Chat" && <GoalChat goal={goal} onChanged={reload} />}
      {tab === "Tasks" && <Board goal={goal} tasks={goal.tasks} opened={query.get("task")} onChanged={reload} />}
      {tab === "Files" && <Files goal={goal} path={query.get("file")} />}
      {isEditing && (
        <GoalDialog
          goal={goal}
          onClose={() => setEditing(false)}
          onDone={() => {
            setEditing(false);
            reload();
          }}
        />
      )}
    </div>
  );
}
