"""A language server whose one symbol is its process id. A file that says so makes it misbehave."""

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
    params, method = message.get("params", {}), message.get("method")
    text = params.get("textDocument", {}).get("text", text)
    if text == "polite" and method in (None, "shutdown", "exit"):
        with open("heard", "a") as heard:
            print(method or message.get("error", {}).get("code"), file=heard)
    if method == "exit":
        break
    if method == "textDocument/didOpen":
        send(method="textDocument/publishDiagnostics", params={"uri": params["textDocument"]["uri"], "diagnostics": []})
    if text == "polite" and method == "textDocument/didOpen":
        send(id="odd", method="$/odd")
    if text.startswith("chatter"):
        send(method="window/logMessage", params={"type": 4, "message": text})
    if "id" not in message or not method:
        continue
    if text == "hang":
        time.sleep(600)
    if text == "die":
        sys.exit("out of beans")
    if text == "boast":
        print(f"content-length: {1 << 60}\r\n\r\n", end="", flush=True)
    if text == "ramble":
        print("x" * 5000, end="", flush=True)
    start = {"line": 0, "character": 0}
    span = {"start": start, "end": start}
    symbols = [{"name": str(os.getpid()), "kind": 12, "range": span, "selectionRange": span}]
    here = {"uri": params.get("textDocument", {}).get("uri"), "range": dict.fromkeys(span, params.get("position"))}
    result = {"initialize": {"capabilities": {}}, "shutdown": None, "textDocument/definition": here}.get(method, symbols)
    send(id=message["id"], result=result)
    if text == "once":
        break
