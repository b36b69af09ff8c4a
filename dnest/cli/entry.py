"""The entry point: parses the arguments, runs a command, and gives the exit status."""

import importlib
import os
import sys
from collections.abc import Sequence

from dnest.cli.arguments import build_parser
from dnest.cli.output import console
from dnest.cli.output.wording import in_flags
from dnest.errors import DnestError

REFUSED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = vars(build_parser().parse_args(argv))
    except SystemExit as stop:  # argparse has printed the help, or the fault
        return int(stop.code or 0)
    try:
        with console.everything_to_stderr():
            # Imported only now, so that --help does not wait for scikit-learn.
            command = importlib.import_module(f"dnest.cli.commands.{options.pop('command')}")
            answer = command.execute(options)
        # A command may leave work for after its answer, which nobody should have to wait for.
        text, afterwards = answer if isinstance(answer, tuple) else (answer, lambda: None)
        try:
            console.answer(text)
        except BrokenPipeError:
            afterwards()
            raise
        afterwards()
    except KeyboardInterrupt:
        console.say("\ndnest: interrupted.")
        return INTERRUPTED
    except BrokenPipeError:  # as after `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("DNEST_TRACEBACK"):
            raise
        console.say(f"dnest: error: {_message(error)}")
        return REFUSED
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, DnestError):
        return in_flags(error).partition("Traceback (most recent")[0].strip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "The memory ran out. Use fewer --jobs, or a larger machine."
    return f"{type(error).__name__}: {error} (DNEST_TRACEBACK=1 shows where it arose.)"
