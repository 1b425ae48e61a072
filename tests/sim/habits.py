"""The events of a run in which people and programs act. Each takes the `Scenario` and a host."""

from tests.sim.checks import check_checkpoints
from tests.sim.words import words_in


def write(run, host):
    (desk := run.desks[host]).do(desk.person.act)


def tinker(run, host):
    for _ in range(run.rng.randint(1, 3)):
        (desk := run.desks[host]).do(desk.person.tinker)


def type_on(run, host):
    """Save one note so often that it gets a checkpoint, and then save from that."""
    for _ in range(run.rng.randint(3, 8)):
        (desk := run.desks[host]).do(desk.person.edit, b"journal.md")
        run.let_pass(run.rng.choice([0.2, 4, 12]), steps=100)
        if host.space is not None:
            with run.world.surviving(host):
                check_checkpoints(host)


def buffer(run, host):
    """Open a note in the editor, or type and save in it, or both."""
    desk = run.desks[host]
    if desk.editor.path is None or run.rng.random() < 0.2:
        desk.do(desk.editor.open)
        _edit_elsewhere(run, host, desk.editor.path)
    if run.rng.random() < 0.8:
        desk.do(desk.editor.type_and_save)


def _edit_elsewhere(run, host, path):
    """Left to chance alone, few changes would arrive in the very file that a program has open."""
    for _ in range(run.rng.choice([0, 1, 1, 2]) if path else 0):
        desk = run.desks[run.rng.choice([each for each in run.world.hosts if each is not host])]
        desk.do(desk.person.edit, path)
        if not run.is_racing:
            run.let_pass(run.rng.choice([0.2, 4, 12]), steps=100)


def index(run, host):
    run.desks[host].indexer.read_all()


def keep_open(run, host):
    (desk := run.desks[host]).do(desk.appender.write)
    if run.rng.random() < 0.5:
        _edit_elsewhere(run, host, desk.appender.path)
        desk.do(desk.appender.write)


def git(run, host):
    (desk := run.desks[host]).do(desk.git.run)


def race(run, host):
    """A deed falls between two of the daemon's calls."""
    deed = run.rng.choice([write, write, buffer, keep_open])

    def cut_in():
        before, run.is_racing = host.folder.files(), True
        deed(run, host)
        run.is_racing = False
        run.edited_in_a_step[host] = words_in(dict(before.items() - host.folder.files().items()))

    host.race = run.rng.randrange(25), cut_in


def chmod(run, host):
    files = host.folder.files() | {b"": None}
    for path in run.rng.choices(list(files), k=3):
        mode = run.rng.choice([0o700, 0o700, 0o750, 0o755])
        host.folder.chmod(path, mode if files[path] is None else mode & 0o666)


def journal(run, host):
    """Every device opens the same new page, at about the same time."""
    path = b"day %d.md" % len(run.words.typed)
    for each in run.rng.sample(run.world.hosts, len(run.world.hosts)):
        (desk := run.desks[each]).do(desk.person.start_journal, path)
        run.world.run(0.001, steps=3)
