"""Time `pymln complete` on knowledge graphs, and print its filtered scores as a Markdown table.

    python benchmarks/completion.py GRAPH_DIR...

Each folder has train.txt, valid.txt and test.txt. Times are for the whole command: learning, and ranking the test.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from pathlib import Path

from measure import find_pymln

SCORE = re.compile(r"(?:MRR|Hits@\d+) (\d\.\d+)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+", metavar="GRAPH_DIR")
