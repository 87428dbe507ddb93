"""Seeded, malformed messages and files: each must be decoded or refused by name."""

import argparse
import faulthandler
import logging
import resource
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from benchmarks.support.machine import describe
from benchmarks.support.malformed import Cases

MEMORY_CAP_BYTES = 2 << 30
HANG_SECONDS = 30


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    outcomes: Counter[tuple[str, bool]] = Counter()
    crashes, slowest = 0, (0.0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        cases = Cases(Path(scratch))
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.cases):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            start = time.perf_counter()
            try:
                kind, refusal = cases.run(seed)
                outcomes[kind, bool(refusal)] += 1
            except Exception:
                crashes += 1
                print(f"seed {seed} crashed:\n{traceback.format_exc(limit=-3)}")
            slowest = max(slowest, (time.perf_counter() - start, seed))
    faulthandler.cancel_dump_traceback_later()

    print(describe())
    print(f"{'input':14} {'decoded':>8} {'refused':>8}")
    for kind in sorted({kind for kind, _ in outcomes}):
        print(f"{kind:14} {outcomes[kind, False]:8} {outcomes[kind, True]:8}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{crashes} crashes; slowest {slowest[0]:.2f} s (seed {slowest[1]}); peak {peak} MB")
    return 1 if crashes else 0


if __name__ == "__main__":
    sys.exit(main())
