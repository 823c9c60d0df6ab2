import "./home.css";
import { MessagesSquare } from "lucide-react";
import { api } from "../api";
import { NewGoalButton } from "../goals/GoalList";
import { useOpenPreviews } from "../goals/PreviewCard";
import { href } from "../shell/route";
import { Banner, LinkButton, LoadFault, Page, Unloaded, useLoad } from "../ui";
import { Away } from "./Away";
import { NeedsYou } from "./NeedsYou";
import { Running, Scheduled, Watching } from "./ongoing";
import { UsageChart } from "./UsageChart";
import { useOverview } from "./useOverview";

function FirstSteps() {
  const settings = useLoad(api.getSettings, []).data;
  if (!settings) return null;
  const lacksModel = !settings.default_model;
  const actions = (
    <>
      {lacksModel && (
        <LinkButton small href={href.settings()}>
          Set up a model
        </LinkButton>
      )}
      <LinkButton small href={href.workflows()}>
        Draw or run a workflow
      </LinkButton>
    </>
  );
  return (
    <Banner tone="accent" actions={actions}>
      Nothing has run in this folder yet. Hand work over in a chat or as a goal, and this page tells you how it stands.
    </Banner>
  );
}

export function HomeScreen() {
  const { data: overview, ...loading } = useOverview();
  const previews = useOpenPreviews();
  const error = loading.error ?? previews.error;
  function reload() {
    loading.reload();
    previews.reload();
  }
  const actions = (
    <>
      <LinkButton icon={MessagesSquare} href={href.chat()}>
        New chat
      </LinkButton>
      <NewGoalButton />
    </>
  );
  return (
    <Page title="Home" subtitle="What needs you, and what goes on by itself." actions={actions}>
      {overview && previews.data ? (
        <>
          <LoadFault error={error} />
          {overview.recent.length + overview.goals.length === 0 && <FirstSteps />}
          <div className="home">
            <div className="stack">
              <NeedsYou overview={overview} previews={previews.data} onChanged={reload} />
              <Running overview={overview} />
              <Away overview={overview} />
            </div>
            <div className="stack">
              <Watching overview={overview} />
              <Scheduled overview={overview} onChanged={reload} />
              <UsageChart version={overview.recent.filter(({ status }) => status !== "running")[0]?.updated ?? 0} />
            </div>
          </div>
        </>
      ) : (
        <Unloaded error={error} retry={reload} />
      )}
    </Page>
  );
}
