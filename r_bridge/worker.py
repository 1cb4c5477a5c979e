"""The process that embeds R. It runs as a script, perhaps in an environment without pyirt.

It reads (function name, arguments) from standard input and answers on standard output. The
functions are those of the files in `R/`. It ends when its input closes, even in mid-call.
"""

import os
import queue
import runpy
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np

_HERE = Path(__file__).parent


def _to_r(value: Any, r: Any) -> Any:
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        converted = r.ListSexpVector([_to_r(item, r) for item in value.values()])
        converted.names = r.StrSexpVector(list(value))
        return converted
    if isinstance(value, bytes):
        return r.IntSexpVector.from_memoryview(memoryview(value).cast("i"))
    if isinstance(value, bool):
        return r.BoolSexpVector([value])
    if isinstance(value, str | list):
        return r.StrSexpVector([value] if isinstance(value, str) else value)
    array = np.asarray(value, float)
    if not array.size:
        return r.NULL
    vector = r.FloatSexpVector.from_memoryview(memoryview(array.ravel("F")))  # type: ignore[arg-type,unused-ignore]
    if array.ndim > 1:
        vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return vector


def _from_r(value: Any, r: Any) -> Any:
    """`plain` in session.R has left only named lists, doubles, strings, packed objects and NULL."""
    if value.typeof == r.RTYPES.VECSXP:
        names = value.names if len(value) else []
        return {str(name): _from_r(item, r) for name, item in zip(names, value, strict=True)}
    if value.typeof == r.RTYPES.STRSXP:
        return [None if text is r.NA_Character else str(text) for text in value]
    if value.typeof == r.RTYPES.INTSXP:
        return bytes(value.memoryview())
    if value.typeof == r.RTYPES.REALSXP:
        # R's NA is a signalling NaN, which would make numpy warn.
        array = np.array(value.memoryview()) if len(value) else np.empty(0)
        return np.where(np.isnan(array), np.nan, array)
    return None


def main() -> None:
    wire = runpy.run_path(str(_HERE / "wire.py"))
    # R prints to the standard streams, so messages get descriptors of their own.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        while (request := wire["receive"](requests)) is not None:
            waiting.put(request)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()

    from importlib.metadata import version

    from rpy2 import rinterface as r
    from rpy2.rinterface_lib import embedded

    # Without --no-save, R would answer a segmentation fault with a question.
    embedded.set_initoptions(("pyirt", "--quiet", "--no-save", "--no-restore", "--no-init-file"))
    r.initr(interactive=False)
    for source in sorted(_HERE.glob("R/*.R")):
        r.baseenv["source"](_to_r(str(source), r))
    r.globalenv["rpy2_version"] = _to_r(version("rpy2"), r)
    while True:
        name, arguments = waiting.get()
        reply = r.globalenv["dispatch"](_to_r(name, r), _to_r(arguments, r))
        wire["send"](replies, _from_r(reply, r))


if __name__ == "__main__":
    main()
