"""The `betahat` command. `app` lists its commands, and `options` holds what they share."""

import gc
import io
import os
import signal
import sys
import warnings

from betahat.cli.deferred_imports import DeferringFinder


def main() -> None:
    """Run as a whole process. To run a command inside another program, call `app.app`."""
    # Imports make a few hundred thousand objects and no garbage, so looking for it only slows the start.
    gc.set_threshold(500_000)
    # The work is split over our own pool. The threads of two BLAS libraries would only spin as they load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.meta_path.insert(0, DeferringFinder())
    # End as Ctrl-C does, so that no half-written file is left.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    warnings.formatwarning = lambda message, *where, **line: f"Warning: {message}\n"
    # A stream that the caller closed is None.
    sys.stdin, sys.stdout = sys.stdin or open(os.devnull), sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from betahat.cli.app import app

        # Or click would expand a glob on Windows, even a quoted one, and the * of a formula.
        app(prog_name="betahat", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:  # such as a full disk under --help, which click writes itself
        print(f"Error: {error}", file=sys.stderr)
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115  (or Python would try again as it exits)
        sys.exit(2)
    finally:
        gc.freeze()  # so that the interpreter does not collect, one by one, what it is about to drop
