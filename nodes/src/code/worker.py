"""Serves calls, one at a time, each in a child that is forked before the call comes and ends with it.

This process never reads a request, so no call can find a trace of another. On stdout it writes its interpreter's path,
and then for each call: `=` and a JSON value, or `!` and a message, or nothing; a NUL; and a line that holds the child's
status and whether this worker can be used again.
"""
import sys

# The workspace is on the path for the code, but must not stand in for the modules below.
sys.path[:] = [folder for folder in sys.path if folder]
sys.dont_write_bytecode = True

import gc
import json
import os

FILE_NAME = "<code>"
TEMP = os.environ.get("TMPDIR", "/tmp")


class Args(dict):
    @property
    def params(self):
        return self["params"]


PREDEFINED = {"Args": Args, "Output": dict, "json": json, "sys": sys}
if "asyncio" in sys.argv:
    import asyncio

    PREDEFINED["asyncio"] = asyncio


class Refusal(Exception):
    pass


def plain(value):
    """What JSON lacks, where it has one obvious form: numpy's values, and dates."""
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError("it holds a value of type `%s`" % type(value).__name__)


def call(request):
    # dataclasses and pickle look a class's module up by its name.
    module = sys.modules["workflow_code"] = type(sys)("workflow_code")
    vars(module).update(PREDEFINED)
    exec(compile(request["source"], FILE_NAME, "exec"), vars(module))
    name, params = request["function"], request["with"]
    function = vars(module).get(name or "main")
    if not callable(function):
        raise Refusal("the code defines no function `%s`" % (name or "main"))
    result = function(**params) if name else function(Args(params=params))
    if hasattr(result, "__await__"):
        import asyncio

        result = asyncio.run(result)
    try:
        return json.dumps(result, ensure_ascii=False, allow_nan=False, default=plain)
    except (TypeError, ValueError) as error:
        raise Refusal("what the code returned is not JSON: %s" % error)


def describe(error):
    if isinstance(error, Refusal):
        return str(error)
    line, text, trace = None, str(error), error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == FILE_NAME:
            line = trace.tb_lineno
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename == FILE_NAME:
        line, text = error.lineno, error.msg
    raised = "the code raised %s%s" % (type(error).__name__, ": " + text if text else "")
    return "line %d of %s" % (line, raised) if line else raised


def serve(requests, replies):
    with open(requests, "rb") as stream:
        line = stream.readline()
    if not line:
        os._exit(1)
    own_id = os.getpid()
    try:
        reply = "=" + call(json.loads(line))
    except BaseException as error:
        reply = "!" + describe(error).replace("\0", "\\0")
    if os.getpid() == own_id:
        with open(replies, "wb") as stream:
            stream.write(reply.encode("utf-8", "replace"))


def leave():
    """Writes out the files that the code left open. An orderly exit would, but it takes longer than most calls."""
    module = sys.modules.get("workflow_code")
    if module and "writes" in sys.argv:
        vars(module).clear()
        gc.collect()


def has_children():
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def main():
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")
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
