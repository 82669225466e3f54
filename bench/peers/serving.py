"""A peer's end of the exchange with `workers.Worker`."""

import json
import os
import sys
from typing import Any


def serve(greeting: dict[str, Any], peer: object) -> None:
    """Answers each line of JSON with what the method that it names returns."""
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # whatever a library or its compiler prints is no answer
        print(json.dumps(greeting), file=answers, flush=True)
        for line in sys.stdin:
            request = json.loads(line)
            print(json.dumps(getattr(peer, request.pop("do"))(**request)), file=answers, flush=True)
