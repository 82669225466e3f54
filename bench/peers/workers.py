"""Processes that stay alive between timings, and answer each line of JSON with another."""

import argparse
import json
import os
import signal
import statistics
import subprocess
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

from builds import tuned_environment
from cases import Case
from options import HERE

TURN_SECONDS = 0.1
Self = TypeVar("Self")


class Failure(SystemExit):
    """Ends the run with its message, unless a comparison can go on without the side that failed."""


class Worker:
    """Stopped between requests, so that its idle threads cannot spin while another side is timed."""

    def __init__(
        self, command: list[Any], environment: dict[str, str] | None = None, with_stderr: bool = False
    ) -> None:
        self.program = command[0]
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_stderr else None,
            text=True,
            env=environment,
            preexec_fn=os.setpgrp,  # the system ends a stopped group whose parent has died
        )
        self.greeting = self.greet()

    def greet(self) -> Any:
        return self.receive()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # with any compilers that it started
        self.process.communicate()

    def read_line(self) -> str:
        assert self.process.stdout is not None
        line: str = self.process.stdout.readline()
        if not line:
            raise Failure(f"{self.program} failed with status {self.process.wait()}")
        return line

    def read(self) -> Any:
        return json.loads(self.read_line())

    def receive(self) -> Any:
        answer = self.read()
        self.process.send_signal(signal.SIGSTOP)
        return answer

    def ask(self, **request: Any) -> Any:
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # `receive` reports that
            print(self.encode(request), file=self.process.stdin, flush=True)
        return self.receive()

    def encode(self, request: dict[str, Any]) -> str:
        return json.dumps(request)

    def pin_threads(self) -> None:
        """Each to a core, as PyTorch's are. Two threads that wake together may otherwise share one for a short turn."""
        threads = sorted(int(path.name) for path in Path(f"/proc/{self.process.pid}/task").iterdir())
        for thread, core in zip(threads, cycle(sorted(os.sched_getaffinity(0)))):
            os.sched_setaffinity(thread, {core})

    def peak_mib(self) -> float:
        """The most resident memory that it has had so far."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def turn(self, **request: Any) -> float:
        """Milliseconds for one call. The first call wakes threads and fills caches, so it counts only if it is long."""
        seconds: list[float] = self.ask(do="time", seconds=TURN_SECONDS, **request)
        return 1000 * statistics.median(seconds[1:] or seconds)


def our_worker(args: argparse.Namespace, case: Case, threads: int) -> Worker:
    return Worker(
        [args.program, case.mask, case.shape, case.passes, threads, *(["bf16"] if case.precision == "bf16" else [])]
    )


def torch_worker(python: Path, threads: int, script: str = "torch_attention.py") -> Worker:
    environment = tuned_environment(python) | {
        # Small blocks in this cache keep freed T x T matrices apart, which doubles a heap that is never trimmed.
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # or a pool of compilers would outlive the request
        "KINETO_LOG_LEVEL": "6",  # silences the profiler
    }
    return Worker([python, HERE / script, threads], environment)
