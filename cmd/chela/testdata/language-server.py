#!/usr/bin/python3
"""A language server for files in which a line "def NAME" defines a name, and "oops" is an error."""
import json
import os
import sys


def send(**message):
    body = json.dumps(message).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()


def places(test):
    return [{"uri": uri, "range": {"start": {"line": i, "character": 0}}} for i, line in enumerate(lines) if test(line)]


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, params = message["method"].split("/")[-1], message["params"]
    if method in ("didOpen", "didChange"):
        document = params["textDocument"]
        uri, lines = document["uri"], params.get("contentChanges", [document])[0]["text"].split("\n")
        if "crash" in lines:
            sys.exit("it crashed")
        words = "may write: %s" % os.access(".", os.W_OK)
        found = [dict(place, severity=1, message=words) for place in places(lambda line: "oops" in line)]
        send(method="textDocument/publishDiagnostics", params={"uri": uri, "version": document["version"], "diagnostics": found})
    elif method in ("definition", "references"):
        at = params["position"]
        name = lines[at["line"]].encode("utf-16-le")[2 * at["character"]:].decode("utf-16-le").split()[0]
        send(id=message["id"], result=places(lambda line: (name if method == "references" else "def " + name) in line))
    elif method == "documentSymbol":
        send(id=message["id"], result=places(lambda line: line.startswith("def ")))
    elif "id" in message:
        send(id=message["id"], result={})
