"""`pymln liftedinfer`, which is `infer` with the flags of Alchemy's other program, and also prints log Z."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging import LogRecord

import pymln
from pymln.cli.arguments import Arguments, flags_of
from pymln.cli.commands import query_of
from pymln.cli.flags import LIFTED_RESULT
from pymln.support.files import check_outputs
from pymln.support.shell import log


def main(words: list[str]) -> None:
    about = "Compute probabilities as infer does, and log Z if it is exact. Without a query, compute only log Z."
    given = Arguments("liftedinfer", about, flags_of("liftedinfer"), words)
    mln, evidence, target = pymln.MLN.load(*given.need("-i")), given.get("-e", []), given.get("-r", LIFTED_RESULT)
    query, options = query_of(given), given.keywords()
    if not (query.patterns or query.formulas):
        value, stderr = mln.log_partition(pymln.Database.load(*evidence), **options)
        return print(f"ln Z = {value:.15g}, " + (f"with standard error {stderr:.2g}." if stderr else "exact."))
    from pymln.grounding.size import TooLarge

    check_outputs([target], [*mln.model.files, *evidence])
    db = pymln.Database.load(*evidence)
    with _no_message_twice():
        result = mln.infer(db, query, **options)
        result.save(target)
        if result.precision == 0:
            with suppress(TooLarge):  # a narrow query may have needed only a part of the model
                value, stderr = mln.log_partition(db, query, **options)
                if not stderr:
                    print(f"ln Z = {value:.15g}, exact.")
    print(f"{target}: {result.summary()}")


@contextmanager
def _no_message_twice() -> Iterator[None]:
    said: set[str] = set()

    def is_new(record: LogRecord) -> bool:
        was_said = record.getMessage() in said
        said.add(record.getMessage())
        return not was_said

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
