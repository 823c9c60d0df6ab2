import "./inbox.css";
import { Inbox } from "lucide-react";
import { api, type InboxItem } from "../api";
import { PreviewCard, PreviewOrigin, useOpenPreviews } from "../goals/PreviewCard";
import { ago, count } from "../runs/format";
import { href } from "../shell/route";
import { Empty, Few, LoadFault, Page, toast, Unloaded, useLoad } from "../ui";
import { Question } from "./Question";

const PAGE = 20;

export function Origin({ item: { run, index, workflow, since } }: { item: InboxItem }) {
  const isRow = index !== undefined;
  return (
    <>
      <a href={href.runs(isRow ? `${run}:${index}` : run)}>
        {workflow}
        {isRow && `, row ${index}`}
      </a>{" "}
      · {ago(since)}
    </>
  );
}

export function InboxScreen() {
  const { data, error, reload } = useLoad(api.inbox, [], 2000);
  const previews = useOpenPreviews();
  function answered() {
    toast.ok("Answered");
    reload();
  }
  const items = [
    ...(data?.waiting ?? []).map((item) => (
      <Question
        key={`${item.run} ${item.id}`}
        run={item.run}
        waiting={item}
        origin={<Origin item={item} />}
        onAnswered={answered}
      />
    )),
    ...(previews.data ?? []).map((preview) => (
      <PreviewCard
        key={preview.id}
        preview={preview}
        origin={<PreviewOrigin preview={preview} />}
        onDecided={previews.reload}
      />
    )),
  ];
  return (
    <div className="inbox">
      <Page
        title="Inbox"
        subtitle={
          data?.waiting.length
            ? `${count(data.waiting.length, "question")}, the oldest first.`
            : "All that waits for a person."
        }
      >
        {!data && <Unloaded error={error} retry={reload} />}
        {data && <LoadFault error={error} />}
        {data && items.length === 0 && (
          <Empty icon={Inbox} title="Nothing waits for you">
            Questions of <code>ask</code> nodes, tool calls to approve, previews and writes in doubt come here.
          </Empty>
        )}
        <Few most={PAGE} items={items} />
      </Page>
    </div>
  );
}
