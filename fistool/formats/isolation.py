"""Running a library's parser in a process of its own.

The parsers of MAT-files and workbooks are compiled code that believes the sizes in a file, so a damaged one can
crash them or exhaust memory. Here that ends only the child. Both ways the messages are JSON, never pickles.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from fistool import limits
from fistool.errors import FistoolError, FormatError, excerpt

_START = "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from fistool.formats.isolation import serve; serve()"
#: The child answers in files beside the data, and not on its standard output, to which a library may print.
_STARTED, _ANSWER = "started", "answer"
#: The exit statuses of a child that something outside it has stopped.
_STOPS = {
    -getattr(signal, name) for name in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGXCPU") if hasattr(signal, name)
}


def parse_apart(function: str, data: bytes, source: str, kind: str, *arguments: object) -> Any:
    """Call "module:function" in a child process with (a path to the data, *arguments), and return its result.

    `source` and `kind`, such as "MAT-file", describe the file in error messages.
    """
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            answer = _ask(Path(folder, "data"), function, data, arguments)
    except subprocess.TimeoutExpired:
        answer = {"refusal": f"the {kind} was not read within the limit of {limits.MAX_PARSE_SECONDS} s"}
    except OSError as error:
        answer = {"system_error": str(error)}
    if "result" in answer:
        return answer["result"]
    if "system_error" in answer:
        cause = f"the process that reads a {kind} failed, for a reason outside the file: {answer['system_error']}"
    elif "memory" in answer:
        most = f"{limits.MAX_PARSE_BYTES // 2**30} GB"
        cause = f"the {kind} asks for more memory than is free, or than the limit of {most}: save only what is needed"
    elif "damage" in answer:
        cause = f"the {kind} is damaged, or holds what its reader does not know ({answer['damage']}); save it again"
    else:
        cause = answer["refusal"]
    raise FormatError(cause, source, answer.get("line"), advice=answer.get("advice", ""))


def _ask(path: Path, function: str, data: bytes, arguments: tuple[object, ...]) -> dict[str, Any]:
    path.write_bytes(data)
    child = subprocess.run(
        [sys.executable or "", "-P", "-c", _START, json.dumps(list(map(str, sys.path)))],
        input=json.dumps([function, str(path), *arguments]).encode(),
        capture_output=True,
        timeout=limits.MAX_PARSE_SECONDS,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # its threads' buffers would count as our memory
        check=False,
    )
    with suppress(FileNotFoundError, json.JSONDecodeError):
        return json.loads(path.with_name(_ANSWER).read_bytes())
    if child.returncode in _STOPS:
        return {"system_error": f"it was stopped by {signal.Signals(-child.returncode).name}, as when memory runs out"}
    if path.with_name(_STARTED).exists() and child.returncode not in (0, 1):  # 1 is an error of Python's, not a crash
        return {"damage": "the reader crashed"}
    complaint = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return {"system_error": complaint[:300] or f"{sys.executable} ended with status {child.returncode}"}


def serve() -> None:
    """The child's main function: read the request from standard input, and write the answer to a file."""
    name, path, *arguments = json.load(sys.stdin)
    module, _, function = name.partition(":")
    parse = getattr(import_module(module), function)
    with suppress(ImportError, ValueError, OSError):  # not every platform has these limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_PARSE_BYTES, limits.MAX_PARSE_BYTES))
    warnings.simplefilter("ignore")
    Path(path).with_name(_STARTED).touch()
    Path(path).with_name(_ANSWER).write_text(answer_of(parse, path, *arguments))


def answer_of(parse: Callable[..., Any], *arguments: object) -> str:
    """The JSON that tells the parent of the result, or of why there is none."""
    try:
        return json.dumps({"result": parse(*arguments)})
    except FistoolError as error:
        cause, line = (error.cause, error.line) if isinstance(error, FormatError) else (error.message, None)
        return json.dumps({"refusal": cause, "line": line, "advice": error.advice})
    except MemoryError:
        return json.dumps({"memory": True})
    except (ImportError, PermissionError) as error:
        return json.dumps({"system_error": f"{type(error).__name__}: {error}"})
    except Exception as error:  # the libraries raise whatever the damage happens to cause
        return json.dumps({"damage": excerpt(str(error) or type(error).__name__, 100)})
