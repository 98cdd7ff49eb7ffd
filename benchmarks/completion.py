"""Time `pymln complete` on knowledge graphs, and print its filtered scores as a Markdown table.

    python benchmarks/completion.py GRAPH_DIR...

Each folder has train.txt, valid.txt and test.txt. Times are for the whole command: learning, and ranking the test.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from measure import find_pymln, measure

SCORE = re.compile(r"(?:MRR|Hits@\d+) (\d\.\d+)")
ARGUMENTS = ("complete", "train.txt", "--valid", "valid.txt", "--test", "test.txt")
TIMEOUT_S = 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+", metavar="GRAPH_DIR")
    graphs, program = parser.parse_args().graphs, find_pymln().prefix[0]
    print("| Graph | MRR | Hits@1 | Hits@3 | Hits@10 | Seconds | MB |", "|---" * 7 + "|", sep="\n")
    for folder in graphs:
        done = measure([program, *ARGUMENTS], folder, TIMEOUT_S)
        if done.status != "ok":
            raise SystemExit(f"{folder}: {done.last_words}")
        scores = (f"{float(score):.3f}" for score in SCORE.findall(done.last_words))
        print(f"| {folder.name} | {' | '.join(scores)} | {done.wall_s:.1f} | {done.peak_mb:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
