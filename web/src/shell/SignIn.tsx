import { KeyRound } from "lucide-react";
import { useState } from "react";
import { setToken, tokenIn } from "../api/http";
import { Button, Empty } from "../ui";

export function SignIn() {
  const [typed, setTyped] = useState("");
  const form = (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        setToken(tokenIn(typed));
        location.reload();
      }}
    >
      <input
        type="password"
        aria-label="Token"
        placeholder="Token or link"
        required
        pattern="[ -~]+"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <Button type="submit" variant="primary">
        Open
      </Button>
    </form>
  );
  return (
    <Empty icon={KeyRound} title="This page needs the server's token" action={form}>
      Open the link that <code>wf serve</code> printed, or paste it here. The token changes at each start unless{" "}
      <code>WF_TOKEN</code> is set.
    </Empty>
  );
}
