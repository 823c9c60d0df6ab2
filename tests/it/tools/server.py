"""A language server whose one symbol is its process id. A file that says so makes it hang, die or chatter."""

import json
import os
import sys
import time


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)


text = ""
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    text = message["params"].get("textDocument", {}).get("text", text)
    if text.startswith("chatter"):
        send(method="window/logMessage", params={"type": 4, "message": text})
    if "id" not in message:
        continue
    if text == "hang":
        time.sleep(600)
    if text == "die":
        sys.exit("out of beans")
    start = {"line": 0, "character": 0}
    span = {"start": start, "end": start}
    symbols = [{"name": str(os.getpid()), "kind": 12, "range": span, "selectionRange": span}]
    result = {"capabilities": {}} if message["method"] == "initialize" else symbols
    send(id=message["id"], result=result)
    if text == "once":
        break
