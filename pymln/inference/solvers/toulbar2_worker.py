"""A script: solve a WCSP file within a number of backtracks, and write what was found to a JSON file.

It imports nothing of pymln, so that it starts at once.
"""

import json
import sys
from pathlib import Path


def main(problem: str, answer: str, backtracks: str, seconds: str) -> None:
    from pytoulbar2 import CFN

    network = CFN()
    network.Option.backtrackLimit = int(backtracks)
    network.Option.costfuncSeparate = False  # with it, version 1.4 can crash on tables of many variables
    try:
        network.Read(problem)
        found = network.Solve(timeLimit=int(seconds))
        bound = network.GetDDualBound() if network.Option.limited else None
    except network.Contradiction:  # reading propagates, and may show that nothing is below the upper bound
        found = bound = None
    Path(answer).write_text(json.dumps({"values": found and found[0], "bound": bound}))


if __name__ == "__main__":
    main(*sys.argv[1:])
