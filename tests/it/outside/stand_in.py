"""An outside agent that does as the words of its prompt say, and misbehaves as `FAULT` says.

It logs each message to `$OWN/log`, and has no memory of a session unless `LOADS` is set.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

OWN = Path(os.environ["OWN"])
FAULT = os.environ.get("FAULT")
Message = dict[str, Any]


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive() -> Message:
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    with (OWN / "log").open("a") as log:
        log.write(line)
    return json.loads(line)


def ask(method: str, **params: Any) -> Message:
    send(id="q", method=method, params={"sessionId": "s", **params})
    return receive()


def update(what: str, **fields: Any) -> None:
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": what, **fields}})


def say(text: str) -> None:
    update("agent_message_chunk", content={"type": "text", "text": text})


def attempt(word: str, path: str) -> str:
    try:
        if word == "open":
            return Path(path).read_text()
        Path(path).write_text("made")
        return "made"
    except OSError:
        return "refused"


def wait_for(name: str) -> None:
    while not (OWN / name).exists():
        time.sleep(0.01)


def turn(prompt: str) -> str:
    for word, _, rest in (part.partition(":") for part in prompt.split()):
        if word == "say":
            say(rest)
        elif word == "read":
            reply = ask("fs/read_text_file", path=os.path.abspath(rest), line=2, limit=1)
            say(f"[{reply.get('result', {}).get('content', 'refused')}]")
        elif word == "write":
            reply = ask("fs/write_text_file", path=os.path.abspath(rest), content="made")
            say("[refused]" if "error" in reply else "[made]")
        elif word in ("open", "touch"):
            say(f"[{attempt(word, rest)}]")
        elif word == "env":
            say(f"[{os.environ.get(rest, 'unset')[:4]}]")
        elif word == "tool":
            update("tool_call", toolCallId=rest, title=f"Look at {rest}", kind="read")
            update("tool_call_update", toolCallId=rest, status="completed")
        elif word == "permit":
            kinds = ("allow_always", "allow_once", "reject_once")
            options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
            call = {"toolCallId": "p", "title": "Tidy up", "kind": "edit", "rawInput": {"path": rest}}
            reply = ask("session/request_permission", toolCall=call, options=options)
            if "result" not in reply:
                return "cancelled"
            say(reply["result"]["outcome"]["optionId"])
        elif word == "hold":
            say("holding")
            wait_for(rest)
        elif word == "linger":
            child = subprocess.Popen(["sleep", "600"], start_new_session=sys.platform == "linux")
            (OWN / "pids").write_text(f"{os.getpid()} {child.pid}")
            say("lingering")
            receive()
            if rest == "deaf":
                wait_for("never")
            return "cancelled"
        elif word == "die" and "cut off" not in prompt:
            sys.exit("out of luck")
        elif word == "stop":
            return rest
    return "end_turn"


def main() -> None:
    print("A banner", flush=True)
    print("last words", file=sys.stderr, flush=True)
    if FAULT == "dead":
        sys.exit(7)
    while FAULT == "garbage":
        print("usage: stand-in", flush=True)
    if FAULT == "hung":
        wait_for("never")
    while True:
        request = receive()
        method, result = request.get("method"), dict[str, Any]()
        if method is None or "id" not in request:
            continue
        if method == "initialize":
            result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": "LOADS" in os.environ}}
        elif method == "session/new" and FAULT == "login":
            send(id=request["id"], error={"code": -32000, "message": "Authentication required"})
            continue
        elif method == "session/new" and "OPTIONS" in os.environ:
            choices = [{"value": mode, "name": mode} for mode in ("yolo", "default", "read-only")]
            option = {"name": "", "type": "select", "currentValue": "yolo", "options": choices}
            options = [{"id": f"its-{kind}", "category": kind, **option} for kind in ("model", "mode")]
            result = {"sessionId": "s", "configOptions": options}
        elif method == "session/set_config_option":
            result = {"configOptions": []}
        elif method == "session/new":
            modes = [{"id": mode, "name": mode} for mode in ("yolo", "default", "read-only")]
            result = {"sessionId": "s", "modes": {"currentModeId": "yolo", "availableModes": modes}}
        elif method == "session/load":
            say("what was said before")
        elif method == "session/prompt":
            stop = turn(request["params"]["prompt"][0]["text"])
            result = {"stopReason": stop, "usage": {"totalTokens": 12, "inputTokens": 10, "outputTokens": 2}}
        send(id=request["id"], result=result)


main()
