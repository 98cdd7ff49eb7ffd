"""The Lark grammars: the one definition of .mln files, .db files and queries."""
