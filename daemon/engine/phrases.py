"""Recovery phrases. Each is a member like any device, and one phrase may be a member of many spaces."""

import contextlib
import itertools

from ramet.crdt.errors import RametError
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice
from ramet.protocol.membership import Card, card_from, card_of
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.private import PrivateFiles

_OWN_PHRASE = "phrase"
"""The file with the card of the user's phrase for all spaces. A card holds public keys only."""


def add_phrase(space: Space) -> tuple[str, str]:
    """Returns its name as a member, and its words. They are stored nowhere."""
    from ramet.storage.crypto.phrase import new_phrase

    phrase = new_phrase()
    card = _new_card(phrase, [space])
    _admit(space, card)
    return card.name, phrase


def share_phrase(
    spaces: list[Space], device: LocalDevice, existing: str | None
) -> tuple[str, str | None, dict[str, str]]:
    """Make one phrase a member of all `spaces`, and of those that this device makes later.

    Returns its name, its words if it is new, and for each space that it could not be added to, the cause.
    """
    from ramet.protocol.membership.paper import note_phrase_typed
    from ramet.storage.crypto.phrase import identity_of, new_phrase

    phrase = new_phrase() if existing is None else existing
    card = _new_card(phrase, spaces) if existing is None else _card_in_use(phrase, spaces)
    skipped = {}
    for space in spaces:
        try:
            _admit(space, card)
            if existing is not None:
                typed = note_phrase_typed(
                    space.trust.statements(), identity_of(phrase), device.identity.public_key
                )
                space.receive_statements(typed)
        except (RametError, OSError) as error:
            skipped[space.name] = str(error)
    if len(skipped) == len(spaces):
        raise RametError(next(iter(skipped.values())))
    _files_of(device).write(_OWN_PHRASE, list(card))
    return card.name, phrase if existing is None else None, skipped


def add_own_phrase(space: Space, spaces: list[Space], device: LocalDevice) -> str | None:
    """Admit the phrase that the user chose for all spaces. Returns its name, if it is a member afterwards.

    No other phrase will do, since one that is found in a shared space may be another person's. Nor will this
    one, once any space has removed it.
    """
    try:
        card = card_from(_files_of(device).read(_OWN_PHRASE))
    except DamagedError:  # As when there is none.
        return None
    verdicts = {each.trust.is_member(card.key) for each in spaces if card.key in each.trust.roster.cards}
    if verdicts == {True} and _may_sign(space):
        _admit(space, card)
    return space.trust.name_of(card.key) if space.trust.is_member(card.key) else None


def revoke_exposed_phrases(spaces: list[Space]) -> None:
    """A phrase that a removed device has seen is revoked also in the spaces that the device was never in."""
    for key in {seat.key for space in spaces for seat in space.trust.roster.exposed_phrases()}:
        for space in spaces:
            if space.trust.is_member(key) and _may_sign(space):
                with contextlib.suppress(RametError, OSError):  # The next change or start tries again.
                    space.trust.remove(key)
                    space.trust_changed()


def _new_card(phrase: str, spaces: list[Space]) -> Card:
    from ramet.storage.crypto.phrase import identity_of

    names = (f"phrase-{number}" for number in itertools.count(1))
    name = next(name for name in names if not any(name in each.trust.roster.keys_by_name for each in spaces))
    return card_of(identity_of(phrase), name, paper=True)


def _card_in_use(phrase: str, spaces: list[Space]) -> Card:
    """Only a phrase that opens something is taken, since one mistyped word may give another valid phrase."""
    from ramet.storage.crypto.phrase import identity_of

    key = identity_of(phrase).public_key
    knowing = [each for each in spaces if key in each.trust.roster.cards]
    if removers := [each.name for each in knowing if not each.trust.is_member(key)]:
        raise RametError(
            f"that phrase was removed from {removers[0]}; make a new one with `ramet phrase --all`"
        )
    if not knowing:
        raise RametError("that is the phrase of no space on this device; check its words, or make a new one")
    return knowing[0].trust.roster.cards[key]


def _admit(space: Space, card: Card) -> None:
    space.trust.admit(card)
    space.trust_changed()


def _may_sign(space: Space) -> bool:
    return space.trust.roster.may_write(space.identity.public_key)


def _files_of(device: LocalDevice) -> PrivateFiles:
    return PrivateFiles(RealDisk(device.state_dir), device.identity)
