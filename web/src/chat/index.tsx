import "./chat.css";
import { SquarePen } from "lucide-react";
import { api, type StartedTurn } from "../api";
import { ago, count } from "../runs/format";
import { href, navigate, type Route } from "../shell/route";
import { LinkButton, LoadFault, useLoad } from "../ui";
import { Conversation } from "./Conversation";
import { NewChat } from "./NewChat";

export function ChatScreen({ route: { id, query } }: { route: Route }) {
  const { data, error, reload } = useLoad(api.listChats, []);
  const partner = query.get("workflow") ?? "";
  function open(turn: StartedTurn) {
    navigate(href.chat(turn.chat));
    reload();
  }
  return (
    <div className="chat">
      <nav className="chat-list" aria-label="Chats">
        <LinkButton icon={SquarePen} href={href.chat()}>
          New chat
        </LinkButton>
        <LoadFault error={error} />
        {data?.chats.length === 0 && <p className="hint">Your chats are kept here.</p>}
        {data?.chats.map(({ chat, title, turns, updated }) => (
          <a key={chat} className="chat-link" href={href.chat(chat)} aria-current={chat === id ? "page" : undefined}>
            <span className="truncate">{title}</span>
            <span className="hint">
              {count(turns, "turn")} · {ago(updated)}
            </span>
          </a>
        ))}
      </nav>
      <div className="chat-main">
        {id ? (
          <Conversation key={id} id={id} hasHeader onChanged={reload} />
        ) : (
          <NewChat key={partner} partner={partner} onStarted={open} />
        )}
      </div>
    </div>
  );
}
