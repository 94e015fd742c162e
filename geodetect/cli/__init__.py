"""The `geodetect` command. Each module here that defines a click `command` adds a subcommand.

They import anything heavy inside the command, so that `--help` answers at once.
"""

import atexit
import errno
import gc
import io
import os
import pkgutil
import sys
import warnings
from importlib import import_module
from itertools import pairwise

import click

from geodetect import __version__
from geodetect.cli.display import show_error
from geodetect.errors import GeodetectError, UsageError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="geodetect %(version)s")
def group() -> None:
    """Find aircraft and thermal power plants in satellite and aerial imagery, and put them on a map."""


for _module in pkgutil.iter_modules(__path__):
    if _command := getattr(import_module(f"{__name__}.{_module.name}"), "command", None):
        group.add_command(_command, _module.name)


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 done, 1 failed, 2 wrong usage."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected, Windows gives them a code page that lacks most scripts
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Read here, not by click, since its own complaints must come as JSON too.
    as_json = "--progress=json" in arguments or ("--progress", "json") in pairwise(arguments)
    # A pool of BLAS threads slows the start, and takes cores from the model for matrices that are tiny.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # a last search for cycles among the libraries' objects takes a tenth of a small scan
    try:
        with warnings.catch_warnings():
            if not sys.warnoptions:  # libraries' warnings are for developers, who can ask with PYTHONWARNINGS
                warnings.simplefilter("ignore")
            with group.make_context("geodetect", list(arguments)) as context:
                group.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        show_error(f"{' '.join(error.format_message().split())} See --help.", as_json, UsageError.__name__)
        return error.exit_code
    except GeodetectError as error:
        show_error(str(error), as_json, type(error).__name__)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        show_error("There is not enough memory. Close other programs, or save the scene in tiles.", as_json)
        return 1
    except OSError as error:  # a closed pipe, as after `| head`. Windows calls that an invalid argument
        is_closed_on_windows = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
        if not (isinstance(error, BrokenPipeError) or is_closed_on_windows):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 1
    except KeyboardInterrupt:
        show_error("Interrupted. Run the same command to resume.", as_json)
        return 1
    return 0
