"""What is read from a knowledge file before the table's own declarations exist."""

from pymln.stream.model.knowledge import read_knowledge

TEXT = """rank = {1, ..., 13}
r1(row, rank)  // r9(row, rank)
 y( row , hand ! )
s1(row, /* a comment */
   card-suit)
Pair(row)
Other(hand, rank)
Once(row!, rank)
1.5 r2(row, x)
r3(row, x).
r4(row, 3)
not a statement (
"""


def test_declarations_are_read_by_the_grammar(write):
    write({"k.mln": TEXT})
    assert read_knowledge("k.mln").value_types == {"r1": "rank", "y": "hand!", "s1": "card-suit"}
