"""Knowledge files about a table."""

from pymln.stream import stream_table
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


def test_a_helper_can_be_defined_by_a_threshold(write):
    """The threshold lies inside a decile, so only the helper can get every row right."""
    heights = [row * 37 % 100 for row in range(300)]
    table = "Height,Tree\n" + "".join(f"{height}.5,{'Fir' if height > 84 else 'Oak'}\n" for height in heights)
    write({"plots.csv": table, "k.mln": "High(row)\nHeight(o) > 85 => High(o).\n20. High(o) <=> Tree(o, Fir)"})
    *_, last = stream_table("plots.csv", model="plain", mln="k.mln", chunk=100)
    assert last.error == 0
