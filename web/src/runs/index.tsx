import "./runs.css";
import { SearchX } from "lucide-react";
import { api, hasStatus, messageOf } from "../api";
import { href, type Route } from "../shell/route";
import { Empty, LinkButton, Message, Unloaded, useLoad } from "../ui";
import { BatchView } from "./BatchView";
import { History } from "./History";
import { RunView } from "./RunView";

export { StartScreen } from "./Start";

function OneRun({ run }: { run: string }) {
  const { data, error, reload } = useLoad(() => api.getRunWorkflow(run), [run]);
  if (data) return data.row.batch ? <BatchView row={data.row} /> : <RunView stored={data} reload={reload} />;
  if (!hasStatus(error, 404)) return <Unloaded error={error} retry={reload} />;
  return (
    <Empty
      icon={SearchX}
      title="There is no such run"
      action={<LinkButton href={href.runs()}>Show all runs</LinkButton>}
    >
      <Message text={messageOf(error)} />
    </Empty>
  );
}

export function RunsScreen({ route: { id, query } }: { route: Route }) {
  return id ? <OneRun key={id} run={id} /> : <History query={query} />;
}
