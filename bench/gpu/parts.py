"""The parts of a run on a GPU: commands that have a time limit, write to one log, and may print JSON."""

import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TextIO


@dataclass
class Part:
    name: str
    ends_by: float  # a share of the budget, counted from the start of the run, so that spare time passes on
    commands: list[list[Any]]
    fault: Callable[[str], str | None] = lambda _: None  # finds in the output what the exit status does not show
    optional: bool = False  # it may run out of time without failing the run

    status: str = "not run"
    seconds: float = 0
    results: Any = None

    @property
    def failed(self) -> bool:
        return self.status != "passed" and not (self.optional and self.status == "out of time")

    def run(self, deadline: float, log: TextIO) -> None:
        start = time.monotonic()
        print(f"\n== {self.name}", file=log, flush=True)
        for command in self.commands:
            self.status, output = execute([str(word) for word in command], deadline, log)
            if self.status != "passed":
                break
        else:
            self.status = self.fault(output) or self.status
        with suppress(json.JSONDecodeError):
            self.results = json.loads(output)
        self.seconds = round(time.monotonic() - start)


def execute(command: list[str], deadline: float, log: TextIO) -> tuple[str, str]:
    """The command's status and output. At the deadline it is asked to stop, so that it can print what it has."""
    if time.monotonic() >= deadline:
        return "out of time", ""
    print("$", shlex.join(command), file=log, flush=True)
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True)
    except OSError as error:
        return f"failed: {command[0]}: {error.strerror}", ""
    try:
        output = process.communicate(timeout=deadline - time.monotonic())[0]
        status = "passed" if process.returncode == 0 else f"failed with status {process.returncode}"
    except subprocess.TimeoutExpired:
        status, output = "out of time", stop(process)
    except KeyboardInterrupt:
        stop(process)
        raise
    print(output, file=log, flush=True)
    return status, output


def stop(process: "subprocess.Popen[str]") -> str:
    for request in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, request)
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=4)[0]
    return ""
