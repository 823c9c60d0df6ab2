import { type ReactNode, useCallback, useLayoutEffect, useRef, useState } from "react";
import { api, hasStatus, type Status } from "../api";
import { PreviewCard } from "../goals/PreviewCard";
import { POLL_MS } from "../goals/parts";
import { ModelInput } from "../runs/OptionFields";
import { href } from "../shell/route";
import { Banner, ErrorState, Message, Unloaded, useLoad, useOnChange } from "../ui";
import { Composer } from "./Composer";
import { TurnView } from "./TurnView";
import { keepWarnings, warningsOf } from "./warnings";

const NEAR_END_PX = 60;

/** Keeps to the end as the content grows, unless the reader has scrolled up. */
function useKeptAtEnd(isReady: boolean) {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!isReady || !box?.firstElementChild) return;
    let height = 0;
    const observer = new ResizeObserver(() => {
      if (box.scrollTop + box.clientHeight >= height - NEAR_END_PX) box.scrollTop = box.scrollHeight;
      height = box.scrollHeight;
    });
    observer.observe(box.firstElementChild);
    return () => observer.disconnect();
  }, [isReady]);
  return scroller;
}

interface Props {
  id: string;
  hasHeader?: boolean;
  /** Shown if there is no such chat, as after `wf clean`. */
  orElse?: ReactNode;
  /** A message was sent, or a preview decided. */
  onChanged(): void;
}

export function Conversation({ id, hasHeader, orElse, onChanged }: Props) {
  const previews = useLoad(() => api.listPreviews({ chat: id }), [id], POLL_MS);
  const { data: chat, error, reload } = useLoad(() => api.getChat(id), [id]);
  const [model, setModel] = useState<string>();
  /** The turn that was just sent, until the chat is read again. */
  const [sent, setSent] = useState<string>();
  const [statuses, setStatuses] = useState<Record<string, Status>>({});
  const onStatus = useCallback((run: string, status: Status) => setStatuses((old) => ({ ...old, [run]: status })), []);
  useOnChange(statuses, previews.reload);
  const scroller = useKeptAtEnd(!!chat);
  if (!chat && orElse && hasStatus(error, 404)) return orElse;
  if (!chat) return <Unloaded error={error} retry={reload} />;

  const last = sent ?? chat.turns.at(-1)?.run ?? "";
  const isRunning = (statuses[last] ?? (sent && "running")) === "running";
  async function send(message: string) {
    setSent(keepWarnings(await api.sendTurn(id, { message, model: model?.trim() || undefined })).run);
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
    reload();
    onChanged();
  }
  function decided() {
    previews.reload();
    onChanged();
  }
  return (
    <>
      {hasHeader && (
        <header className="toolbar">
          <h1 className="grow truncate">{chat.turns[0]?.message}</h1>
          {chat.workflow ? (
            <a className="mono" href={href.edit(chat.workflow)}>
              {chat.workflow}
            </a>
          ) : (
            <span className="muted">Assistant</span>
          )}
        </header>
      )}
      <div ref={scroller} className="chat-scroll">
        <div className="chat-turns">
          {warningsOf(id).map((text) => (
            <Banner key={text}>
              <Message text={text} />
            </Banner>
          ))}
          {chat.turns.map((turn) => (
            <TurnView key={turn.run} turn={turn} isLast={turn === chat.turns.at(-1)} onStatus={onStatus}>
              {previews.data?.previews
                .filter(({ run }) => run === turn.run)
                .map((preview) => (
                  <PreviewCard key={preview.id} preview={preview} onDecided={decided} />
                ))}
            </TurnView>
          ))}
          {error ? <ErrorState error={error} retry={reload} /> : null}
        </div>
      </div>
      <Composer onSend={send} onStop={isRunning ? () => api.cancel(last) : undefined}>
        <ModelInput
          aria-label="Model"
          placeholder={chat.model ?? "Default model"}
          value={model ?? chat.model ?? ""}
          onChange={({ target }) => setModel(target.value)}
        />
      </Composer>
    </>
  );
}
