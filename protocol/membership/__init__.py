"""Who belongs to a space and who may read it, as a function of a set of signed statements."""

from ramet.protocol.membership.card import Card, card_from, card_of
from ramet.protocol.membership.statement import describe_space

__all__ = ["Card", "card_from", "card_of", "describe_space"]
