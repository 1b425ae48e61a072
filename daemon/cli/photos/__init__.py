"""Keep a photo library: encrypted, synced, and the same on every device.

SPACE may be left out if there is one library. An ID may be cut to its first six or more digits.
Examples:
  ramet photos init family --inbox ~/Pictures/inbox
  ramet photos import family /media/card ~/Pictures/2024 --albums
  ramet invite family                       # then `ramet join CODE` on the other device
  ramet photos ls family --album 2024/Lisbon
  ramet photos ls family --search beach --since 2019 --rating 4
  ramet photos export family ~/plain-files
"""

from ramet.daemon.cli.common.verb import Parser
from ramet.daemon.cli.photos import collections, corrections, files, items


def configure(parser: Parser) -> None:
    files.configure(parser)
    items.configure(parser)
    corrections.configure(parser)
    collections.configure(parser)
