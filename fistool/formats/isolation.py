"""Running a library's parser in a process of its own.

The parsers of MAT-files and workbooks are compiled code that believes the sizes in a file, so a damaged one can
crash them or exhaust memory. Here that ends only the child. Both ways the messages are JSON, never pickles.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from fistool import limits
from fistool.errors import FistoolError, FormatError, excerpt

_START = "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from fistool.formats.isolation import serve; serve()"


def parse_apart(function: str, data: bytes, source: str, kind: str, *arguments: object) -> Any:
    """What "module:function" returns for (a path to the data, *arguments). `kind` names the file in messages."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_bytes(data)
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-c", _START, json.dumps(list(map(str, sys.path)))],
                input=json.dumps([function, str(path), *arguments]).encode(),
                capture_output=True,
                timeout=limits.MAX_PARSE_SECONDS,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # its threads' buffers would count as our memory
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise FormatError(
                f"the {kind} was not read within the limit of {limits.MAX_PARSE_SECONDS} s", source
            ) from None
    answer = json.loads(child.stdout) if child.returncode == 0 else {}
    if "result" in answer:
        return answer["result"]
    detail = f" ({answer['failure']})" if "failure" in answer else ""
    damaged = f"the {kind} is damaged, or needs more than {limits.MAX_PARSE_BYTES // 2**30} GB of memory{detail}"
    raise FormatError(answer.get("refusal", f"{damaged}; save it again"), source)


def serve() -> None:
    """The child's side."""
    name, *arguments = json.load(sys.stdin)
    module, _, function = name.partition(":")
    parse = getattr(import_module(module), function)
    with suppress(ImportError, ValueError, OSError):  # not every platform has these limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_PARSE_BYTES, limits.MAX_PARSE_BYTES))
    warnings.simplefilter("ignore")
    try:
        answer = {"result": parse(*arguments)}
    except FistoolError as error:
        answer = {"refusal": str(error)}
    except Exception as error:  # the libraries raise whatever the damage happens to cause
        answer = {"failure": excerpt(str(error) or type(error).__name__, 100)}
    sys.stdout.write(json.dumps(answer))
