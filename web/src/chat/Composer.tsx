import { ArrowUp, Square } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { Button, Fault, useAction } from "../ui";

/** Safari ends the composition before it tells of the Enter that ended it, and marks that key with this code alone. */
const INPUT_METHOD_KEY = 229;

interface Props {
  onSend(message: string): Promise<unknown>;
  /** Given while a turn runs. */
  onStop?(): Promise<unknown>;
  /** Fields above the message, which must be valid for it to be sent. */
  fields?: ReactNode;
  /** Controls beside the button. */
  children?: ReactNode;
}

export function Composer({ onSend, onStop, fields, children }: Props) {
  const [message, setMessage] = useState("");
  const { isBusy, fault, act } = useAction();
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), []);

  async function send() {
    await onSend(message);
    // What was typed meanwhile stays, and so does a message that was refused.
    setMessage((now) => (now.startsWith(message) ? now.slice(message.length) : now));
    box.current?.focus();
  }
  function onKeyDown(event: KeyboardEvent<HTMLTextAreaElement>) {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || event.keyCode === INPUT_METHOD_KEY)
      return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  }
  return (
    <form
      className="composer stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (message.trim() && !onStop) void act(send);
      }}
    >
      {fields}
      <Fault text={fault} />
      <div className="composer-box">
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder="Write a message"
          value={message}
          onChange={({ target }) => setMessage(target.value)}
          onKeyDown={onKeyDown}
        />
        <div className="row">
          {children}
          <span className="grow hint truncate composer-hint">Shift+Enter for a new line</span>
          {onStop ? (
            <Button key="stop" icon={Square} label="Stop" disabled={isBusy} onClick={() => act(onStop)} />
          ) : (
            <Button
              key="send"
              type="submit"
              variant="primary"
              icon={ArrowUp}
              label="Send"
              disabled={isBusy || !message.trim()}
            />
          )}
        </div>
      </div>
    </form>
  );
}
