"""Which module holds which verb. Only the verb that is run gets imported."""

import importlib

from ramet.daemon.cli.common.verb import Parser

# Each verb's module and summary, under the headings and in the order of `ramet --help`.
GROUPS = {
    "Syncing": {
        "demo": ("spaces.demo", "watch two throwaway devices sync and merge"),
        "share": ("spaces.share", "sync a folder, and print the command for the other device"),
        "join": ("spaces.join", "pair with another device, using its code"),
        "invite": ("spaces.invite", "make a new code for a space"),
        "status": ("spaces.status", "show spaces, peers, progress and problems"),
        "wait": ("spaces.wait", "return once everything is recorded and held by the peers"),
        "web": ("programs.web", "open the local page"),
        "leave": ("spaces.leave", "stop syncing a space, and keep its files"),
    },
    "Notes": {
        "history": ("notes.history", "list the versions of a file or folder"),
        "restore": ("notes.restore", "bring back a version, also of something deleted"),
        "review": ("notes.review", "list what a merge could not settle"),
        "purge": ("notes.purge", "remove a file and all its versions from every device"),
        "confirm": ("notes.confirm", "release a mass change that was held back"),
        "outline": ("notes.outline", "read and change a page as a tree of blocks"),
    },
    "Photos and logs": {
        "photos": ("photos", "keep a photo library"),
        "logs": ("logs", "collect and read OpenTelemetry logs"),
    },
    "This device": {
        "pause": ("choices.pause", "stop sending and receiving for a while"),
        "resume": ("choices.resume", "end a pause"),
        "ignore": ("choices.ignore", "leave some files out on this device"),
        "local": ("choices.local", "list, revert or keep the changes of a receive-only device"),
        "move": ("choices.move", "give a notes space another folder"),
        "hook": ("events.hook", "run a command of yours when changes arrive, or something needs you"),
        "notifications": ("events.notifications", "turn desktop notifications on or off"),
    },
    "Other devices and remotes": {
        "device": ("members.device", "list, limit or remove the members of a space"),
        "internet": ("members.internet", "sync with devices on other networks, through NATs"),
        "phone": ("members.phone", "let a phone reach a space through WebDAV"),
        "remote": ("remotes.remote", "keep an encrypted copy in a directory, a bucket or on a server"),
        "phrase": ("members.phrase", "make a recovery phrase, for one space or for all"),
        "recover": ("remotes.recover", "rebuild a space from a remote and its phrase"),
    },
    "The daemon and upkeep": {
        "run": ("programs.run", "run the daemon in the foreground"),
        "stop": ("programs.stop", "stop the daemon"),
        "service": ("programs.service", "have systemd run the daemon"),
        "doctor": ("upkeep.doctor", "check the stored data, and repair it"),
        "compact": ("upkeep.compact", "reclaim the space that old history takes"),
        "ops": ("upkeep.ops", "list the ops of a space"),
        "completion": ("programs.completion", "print the script that completes commands in a shell"),
    },
}
_TABLE = {verb: entry for group in GROUPS.values() for verb, entry in group.items()}
VERBS = {verb: summary for verb, (_, summary) in _TABLE.items()}


def configured(parser: Parser, verb: str) -> Parser:
    """`parser`, with the verb's help and arguments added."""
    module = importlib.import_module(f"ramet.daemon.cli.{_TABLE[verb][0]}")
    parser.description = module.__doc__
    module.configure(parser)
    if parser.actions is None:
        parser.set_defaults(run=module.run)
    return parser
