"""From rules and evidence to clauses on named individuals and on stand-ins for all the others."""
