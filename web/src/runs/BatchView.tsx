import { ChevronLeft, ChevronRight, Download } from "lucide-react";
import { useEffect, useState } from "react";
import { api, type BatchPage, type RunRow, stringifyJson } from "../api";
import { href } from "../shell/route";
import { Banner, Button, Fault, LinkButton, LoadFault, Unloaded, useAction, useLoad } from "../ui";
import { BatchRows } from "./BatchRows";
import { count } from "./format";
import { useNow } from "./hooks";
import { Figures, RunFault, StatusIcon, toneOf } from "./parts";
import { RunToolbar } from "./RunToolbar";

const PAGE = 50;
const LARGEST_PAGE = 1000;
const OUTCOMES = ["succeeded", "failed", "waiting"] as const;

async function download({ run, batch }: BatchPage) {
  const lines: string[] = [];
  for (let offset = 0; offset < batch.rows.total; offset += LARGEST_PAGE) {
    const { rows } = await api.getBatch(run, { offset, limit: LARGEST_PAGE });
    lines.push(...rows.map((row) => `${stringifyJson(row)}\n`));
  }
  const url = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  Object.assign(document.createElement("a"), { href: url, download: `${run}.jsonl` }).click();
  URL.revokeObjectURL(url);
}

function Progress({ page }: { page: BatchPage }) {
  const { rows, items, concurrency } = page.batch;
  const done = rows.succeeded + rows.failed;
  const isRunning = page.status === "running";
  const now = useNow(isRunning);
  const { isBusy, fault, act } = useAction();
  return (
    <div className="card stack">
      <div className="row">
        <div className="grow">
          <h2>
            {done.toLocaleString("en")} of {count(rows.total, "row")} done
          </h2>
          <p className="hint">
            From {items}, {concurrency} at a time
          </p>
        </div>
        <Button icon={Download} disabled={isBusy} onClick={() => act(() => download(page))}>
          Download the results
        </Button>
      </div>
      <div
        className="batch-bar"
        role="progressbar"
        aria-label="Rows done"
        aria-valuenow={done}
        aria-valuemax={rows.total}
      >
        {OUTCOMES.map((status) => (
          <i
            key={status}
            className={`tone-${toneOf(status)}`}
            style={{ width: `${(rows[status] / Math.max(1, rows.total)) * 100}%` }}
          />
        ))}
      </div>
      <div className="row batch-legend">
        {OUTCOMES.map((status) => (
          <span key={status} className="row">
            <StatusIcon status={status} />
            {rows[status]} {status}
          </span>
        ))}
        <span className="row">
          <StatusIcon status="pending" />
          {rows.total - done - rows.waiting} left
        </span>
      </div>
      <Figures ms={page.time_ms + (isRunning ? Math.max(0, now - page.updated) : 0)} usage={page.usage} />
      <Fault text={fault} />
    </div>
  );
}

export function BatchView({ row }: { row: RunRow }) {
  const [offset, setOffset] = useState(0);
  const [isOver, setOver] = useState(false);
  const {
    data: page,
    error,
    reload,
  } = useLoad(() => api.getBatch(row.run, { offset, limit: PAGE }), [row.run, offset], isOver ? undefined : 1000);
  useEffect(() => setOver(page?.status === "succeeded" || page?.status === "cancelled"), [page?.status]);
  const tally = page?.batch.rows;
  return (
    <>
      <RunToolbar row={page ?? row} status={(page ?? row).status} onChanged={reload} />
      {!page || !tally ? (
        <Unloaded error={error} retry={reload} />
      ) : (
        <div className="page">
          <LoadFault error={error} />
          <Progress page={page} />
          {page.error && <RunFault error={page.error} />}
          {tally.waiting > 0 && (
            <Banner
              tone="warn"
              actions={
                <LinkButton small href={href.inbox()}>
                  Answer in the inbox
                </LinkButton>
              }
            >
              {count(tally.waiting, "row")} {tally.waiting === 1 ? "waits" : "wait"} for a person.
            </Banner>
          )}
          <BatchRows run={row.run} rows={page.rows} />
          {tally.total > PAGE && (
            <div className="row run-pager">
              <span className="hint">
                Rows {offset} to {offset + page.rows.length - 1}
              </span>
              <Button
                icon={ChevronLeft}
                label="Previous rows"
                disabled={offset === 0}
                onClick={() => setOffset(offset - PAGE)}
              />
              <Button
                icon={ChevronRight}
                label="Next rows"
                disabled={offset + PAGE >= tally.total}
                onClick={() => setOffset(offset + PAGE)}
              />
            </div>
          )}
        </div>
      )}
    </>
  );
}
