"""`photos init`, `import`, `export`, `inbox` and `budget`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.numbers import parse_size
from ramet.daemon.cli.common.progress import ProgressBar
from ramet.daemon.cli.common.verb import Output, Parser, UsageError, absolute
from ramet.daemon.cli.photos.call import Call, action
from ramet.daemon.control.text import count, size, tell

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.photos import Imported, PhotoOptions
    from ramet.daemon.control.shapes.spaces import SpaceOptions


def configure(parser: Parser) -> None:
    init_parser = parser.action("init", init)
    init_parser.add_argument("space", metavar="SPACE", nargs="?", default="photos")
    init_parser.add_argument(
        "--inbox", metavar="DIR", type=absolute, help="import what appears in this folder"
    )
    init_parser.add_argument(
        "--budget", metavar="SIZE", type=parse_size, help="keep only so much here, as 20G"
    )
    importing = action(parser, "import", "PATH...", import_files)
    importing.add_argument("--albums", action="store_true", help="make an album of each folder")
    importing.add_argument("--into", metavar="ALBUM", help="put it all in this album, made if need be")
    exporting = action(parser, "export", "DIR", export)
    exporting.add_argument("--album", metavar="PATH", help="only this album, and those beneath it")
    exporting.add_argument("--group", metavar="ID", help="only this group")
    exporting.add_argument("--by-month", action="store_true", help="in folders such as 2024/05")
    exporting.add_argument("--no-sidecars", action="store_true", help="write no XMP files or list of albums")
    action(parser, "inbox", "[DIR|off]", inbox)
    action(parser, "budget", "[SIZE|all]", budget)


def init(args: argparse.Namespace) -> Output:
    """Make a library, starting the daemon if none runs."""
    options: SpaceOptions = {"inbox": args.inbox, "budget": args.budget}
    made = running_client().create(kind="photos", name=args.space, options=options)
    return Output(
        made, [f"Made {made['space']}. Fill it with `ramet photos import`; share it with `ramet invite`."]
    )


def import_files(call: Call) -> Output:
    """Copy files, folders and zip files, such as a Google Takeout, into the library.

    What it has already is not added again, but gains what it lacks. It also comes back from the trash,
    unless it is from a Takeout. The files are left as they are.
    """
    paths = [_path(word) for word in call.words]
    with ProgressBar() as bar:
        report = call.photos.import_(
            space=call.space, paths=paths, albums=call.args.albums, into=call.args.into, on_event=bar.show
        )
    for failure in report["failures"]:
        tell(f"not imported: {failure['path']}: {failure['reason']}")
    for sidecar in report["unread_sidecars"]:
        tell(
            f"sidecar not read: {sidecar['path']}: {sidecar['reason']}; repair or remove it, and import again"
        )
    return Output(
        report, _import_lines(report), code=1 if report["failed"] or report["unread_sidecars"] else 0
    )


def _import_lines(report: Imported) -> Iterator[str]:
    companions = f" with {count(report['companions'], 'companion')}" if report["companions"] else ""
    others = {
        "already there": report["known"],
        "of them filled in": report["updated"],
        "back from the trash": report["restored"],
        "not imported": report["failed"],
    }
    rest = "".join(f"; {n:,} {phrase}" for phrase, n in others.items() if n)
    yield f"Imported {count(report['imported'], 'item')}{companions}{rest}."
    if ignored := report["ignored"]:
        yield "Left out, as hidden or not photos or videos: " + ", ".join(
            f"{n:,} {sort}" for sort, n in ignored.items()
        )


def export(call: Call) -> Output:
    """Write the originals to a folder as plain files, with XMP sidecars and a list of albums.

    Running it again writes only what is missing. It replaces no file but its own unchanged sidecars.
    """
    args, directory = call.args, _path(call.words[0])
    with ProgressBar() as bar:
        options = {
            "album": args.album,
            "group": args.group,
            "by_month": args.by_month,
            "sidecars": not args.no_sidecars,
        }
        result = call.photos.export(space=call.space, directory=directory, on_event=bar.show, **options)
    for missing in result["missing"]:
        tell(f"not exported: {missing['name']}: {missing['reason']}")
    sidecars = f" and {count(result['sidecars'], 'sidecar')}" if result["sidecars"] else ""
    written = count(result["written"], "file") + sidecars
    line = f"Wrote {written} to {directory}; {result['unchanged']:,} there already."
    return Output(result, [line], code=1 if result["missing"] else 0)


def inbox(call: Call) -> Output:
    """Show or set the folder whose new photos this device imports by itself."""
    word = call.word(0)
    settings = call.photos.settings(
        space=call.space, changes={} if word is None else {"inbox": None if word == "off" else _path(word)}
    )
    return Output(
        settings, [f"The inbox is {settings['inbox']}." if settings["inbox"] else "There is no inbox."]
    )


def budget(call: Call) -> Output:
    """Show or set how much room originals may take on this device, such as 20G.

    Thumbnails always stay. An original goes only once another device or a remote has proved that it has it.
    """
    word = call.word(0)
    try:
        changes: PhotoOptions = (
            {} if word is None else {"budget": None if word == "all" else parse_size(word)}
        )
    except argparse.ArgumentTypeError as error:
        raise UsageError(f"{error}, or `all`") from None
    settings = call.photos.settings(space=call.space, changes=changes)
    kept = "all originals" if settings["budget"] is None else f"up to {size(settings['budget'])} of originals"
    return Output(settings, [f"This device keeps {kept}."])


def _path(word: str) -> str:
    if not word:
        raise UsageError("a path is empty; give a file or a folder")
    return absolute(word)
