import { Activity, ChevronLeft, ChevronRight, Play } from "lucide-react";
import { useState } from "react";
import { api, type RunRow, type Status } from "../api";
import { href, navigate } from "../shell/route";
import { Badge, Button, Empty, LinkButton, LoadFault, Message, Page, Unloaded, useLoad } from "../ui";
import { ago, cost, count, duration, tokensOf } from "./format";
import { StatusBadge } from "./parts";

const STATUSES: Status[] = ["running", "waiting", "succeeded", "failed", "interrupted", "cancelled"];
const PAGE = 50;

function Line({ row }: { row: RunRow }) {
  return (
    <tr>
      <td>
        <StatusBadge status={row.status} />
      </td>
      <td className="wide">
        <div className="row">
          <a className="row-link" href={href.runs(row.run)}>
            {row.workflow}
          </a>
          {row.batch && (
            <Badge tone="accent">
              {row.batch.rows.succeeded} of {count(row.batch.rows.total, "row")}
            </Badge>
          )}
          <span className="grow truncate muted">
            <Message text={row.error?.message ?? row.waiting[0]?.prompt ?? ""} />
          </span>
        </div>
      </td>
      <td className="mono muted">{row.run}</td>
      <td className="muted" title={new Date(row.started).toLocaleString()}>
        {ago(row.started)}
      </td>
      <td className="figure">{row.status === "running" ? "–" : duration(row.time_ms)}</td>
      <td className="figure">{tokensOf(row.usage) > 0 ? tokensOf(row.usage).toLocaleString("en") : "–"}</td>
      <td className="figure">{cost(row.usage)}</td>
    </tr>
  );
}

export function History({ query }: { query: URLSearchParams }) {
  const workflow = query.get("workflow") || undefined;
  const status = STATUSES.find((known) => known === query.get("status"));
  /** The last run of each newer page. */
  const [pages, setPages] = useState<string[]>([]);
  const before = pages.at(-1);
  const { data, error, reload } = useLoad(
    () => api.listRuns({ workflow, status, before, limit: PAGE }),
    [workflow, status, before],
    2000,
  );
  const workflows = useLoad(api.listWorkflows, []).data?.workflows.filter(({ format }) => format !== "test");
  function filter(name: string, value: string) {
    setPages([]);
    navigate(href.runs(undefined, { ...Object.fromEntries(query), [name]: value }), { replace: true });
  }
  const start = (
    <LinkButton variant="primary" icon={Play} href={href.start(workflow)}>
      New run
    </LinkButton>
  );
  return (
    <Page
      title="Runs"
      subtitle="All that was started in this folder, here or on the command line."
      actions={
        <div className="row run-filters">
          <select
            aria-label="Workflow"
            value={workflow ?? ""}
            onChange={({ target }) => filter("workflow", target.value)}
          >
            <option value="">All workflows</option>
            {workflows?.map(({ path }) => (
              <option key={path}>{path}</option>
            ))}
          </select>
          <select aria-label="Status" value={status ?? ""} onChange={({ target }) => filter("status", target.value)}>
            <option value="">Any status</option>
            {STATUSES.map((known) => (
              <option key={known}>{known}</option>
            ))}
          </select>
          {start}
        </div>
      }
    >
      {!data && <Unloaded error={error} retry={reload} />}
      {data && <LoadFault error={error} />}
      {data?.runs.length === 0 &&
        (workflow || status ? (
          <Empty
            icon={Activity}
            title="No run fits"
            action={<LinkButton href={href.runs()}>Show all runs</LinkButton>}
          />
        ) : (
          <Empty icon={Activity} title="No runs yet" action={start}>
            Each run is kept, so that you can look into it, resume it, fork it or save it as a test.
          </Empty>
        ))}
      {data && data.runs.length > 0 && (
        <div className="run-table">
          <table>
            <thead>
              <tr>
                <th>Status</th>
                <th>Workflow</th>
                <th>Run</th>
                <th>Started</th>
                <th className="figure">Time</th>
                <th className="figure">Tokens</th>
                <th className="figure">Cost</th>
              </tr>
            </thead>
            <tbody>
              {data.runs.map((row) => (
                <Line key={row.run} row={row} />
              ))}
            </tbody>
          </table>
        </div>
      )}
      {data && (data.more || before) && (
        <div className="row run-pager">
          <Button icon={ChevronLeft} disabled={!before} onClick={() => setPages(pages.slice(0, -1))}>
            Newer
          </Button>
          <Button
            icon={ChevronRight}
            disabled={!data.more}
            onClick={() => setPages([...pages, data.runs.at(-1)?.run ?? ""])}
          >
            Older
          </Button>
        </div>
      )}
    </Page>
  );
}
