"""Serves calls, one at a time, each in a child that is forked before the call comes.

The child ends with the call, unless the code can be seen to leave nothing behind: a fork costs far more than such a call.
This process never reads a request, so each new child is clean. On stdout it writes its interpreter's path,
and then for each call: `=` and a JSON value, or `!` and a message, or nothing; a NUL; and a line that holds the child's
status and whether this worker can be used again.
"""

import sys

# The workspace is on the path for the code, but must not stand in for the modules below.
sys.path[:] = [folder for folder in sys.path if folder]
sys.dont_write_bytecode = True

import builtins
import gc
import json
import os

FILE_NAME = "<code>"
TEMP = os.environ.get("TMPDIR", "/tmp")


class Args(dict):
    @property
    def params(self) -> dict:
        return self["params"]


PREDEFINED = {"Args": Args, "Output": dict, "json": json, "sys": sys}
if "asyncio" in sys.argv:
    import asyncio

    PREDEFINED["asyncio"] = asyncio


# fmt: off
PURE_NAMES = {
    "Args", "Output", "json", "abs", "all", "any", "bin", "bool", "bytes", "chr", "dict", "divmod", "enumerate", "filter",
    "float", "frozenset", "hex", "int", "isinstance", "iter", "len", "list", "map", "max", "min", "next", "oct", "ord",
    "pow", "print", "range", "repr", "reversed", "round", "set", "slice", "sorted", "str", "sum", "tuple", "zip",
    "Exception", "IndexError", "KeyError", "RuntimeError", "TypeError", "ValueError", "ZeroDivisionError",
}
# fmt: on
DATA_TYPES = (str, bytes, int, float, list, tuple, dict, set)
PURE_ATTRIBUTES = {name for kind in DATA_TYPES for name in dir(kind) if name[0] != "_"} | {"params", "loads", "dumps"}
ONLY_THE_TREE = 1024


def is_self_contained(source: str) -> bool:
    """Whether the code can reach only its own names and plain data, which are all new in each call."""
    unvisited: list = [compile(source, FILE_NAME, "exec", ONLY_THE_TREE)]
    while unvisited:
        node = unvisited.pop()
        kind = type(node).__name__
        if kind == "Name":
            is_shared = hasattr(builtins, node.id) or node.id in PREDEFINED or node.id.startswith("__")
            if is_shared and node.id not in PURE_NAMES:
                return False
        elif kind == "Attribute":
            if node.attr not in PURE_ATTRIBUTES or type(node.ctx).__name__ != "Load":
                return False
        elif kind in ("ImportFrom", "ClassDef", "MatchClass") or kind == "alias" and node.name != "json":
            return False
        unvisited.extend(
            node if kind == "list" else [getattr(node, field, None) for field in getattr(node, "_fields", ())]
        )
    return True


class Refusal(Exception):
    pass


def plain(value: object) -> object:
    """What JSON lacks, where it has one obvious form: numpy's values, and dates."""
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a value of type `{type(value).__name__}`")


class Neighbours:
    """Imports the files beside a tool's own, as the run keeps them."""

    def __init__(self, sources: dict) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self) if name in self.sources else None  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: object) -> None:
        name = vars(module)["__name__"]
        exec(compile(self.sources[name], name + ".py", "exec"), vars(module))  # noqa: S102


def call(request: dict, is_pure: bool) -> str:
    if request["modules"] and not is_pure:
        # Last, so that a tool named after a package can still import that.
        sys.meta_path.append(Neighbours(request["modules"]))  # type: ignore[arg-type]
    # dataclasses and pickle look a class's module up by its name.
    module = sys.modules["workflow_code"] = type(sys)("workflow_code")
    vars(module).update(PREDEFINED)
    exec(compile(request["source"], FILE_NAME, "exec"), vars(module))  # noqa: S102
    name, params = request["function"], request["with"]
    function = vars(module).get(name or "main")
    if not callable(function):
        raise Refusal("the code defines no function `%s`" % (name or "main"))
    result = function(**params) if name else function(Args(params=params))
    if hasattr(result, "__await__") and not is_pure:
        import asyncio

        result = asyncio.run(result)
    elif hasattr(result, "__await__"):
        try:
            result.send(None)
        except StopIteration as end:
            result = end.value
    try:
        return json.dumps(result, ensure_ascii=False, allow_nan=False, default=plain)
    except (TypeError, ValueError) as error:
        raise Refusal(f"what the code returned is not JSON: {error}")


def describe(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    line, text, trace = None, str(error), error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == FILE_NAME:
            line = trace.tb_lineno
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename == FILE_NAME:
        line, text = error.lineno, error.msg
    raised = "the code raised {}{}".format(type(error).__name__, ": " + text if text else "")
    return f"line {line} of {raised}" if line else raised


def serve(requests: int, replies: int) -> None:
    own_id = os.getpid()
    verdicts: dict = {}
    with open(requests, "rb") as incoming, open(replies, "wb") as outgoing:
        for line in incoming:
            goes_on = False
            try:
                request = json.loads(line)
                source = request["source"]
                if source not in verdicts:
                    verdicts[source] = is_self_contained(source)
                reply, goes_on = "=" + call(request, verdicts[source]), verdicts[source]
            except BaseException as error:  # noqa: BLE001  Even SystemExit is the call's failure.
                reply = "!" + describe(error).replace("\0", "\\0")
            if os.getpid() == own_id:
                if goes_on:
                    sys.stdout.flush()
                outgoing.write(reply.encode("utf-8", "replace") + (b"\x000 1\n" if goes_on else b""))
                outgoing.flush()
            if not goes_on:
                return
    os._exit(1)


def leave() -> None:
    """Writes out the files that the code left open. An orderly exit would, but it takes longer than most calls."""
    module = sys.modules.get("workflow_code")
    if module and "writes" in sys.argv:
        vars(module).clear()
        gc.collect()


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def main() -> None:
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.path.append(os.getcwd())
    os.write(replies, os.fsencode(sys.executable) + b"\n")
    # The compiler sets itself up at its first use, and frozen objects are not copied by a child's collections.
    compile("def f(): pass", FILE_NAME, "exec")
    gc.freeze()
    while True:
        child = os.fork()
        if not child:
            status = 1
            try:
                serve(requests, replies)
                leave()
                status = 0
            finally:
                os._exit(status)
        _, ending = os.waitpid(child, 0)
        status = os.WEXITSTATUS(ending) if os.WIFEXITED(ending) else 128 + os.WTERMSIG(ending)
        is_clean = status == 0 and not has_children() and not os.listdir(TEMP)
        os.write(replies, b"\0%d %d\n" % (status, is_clean))
        if not is_clean:
            # wf kills the whole group.
            os.read(requests, 1)
            return


main()
