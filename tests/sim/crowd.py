"""Many simulated devices, and what an edit costs them on the wire: python -m tests.sim.crowd"""

import itertools
from typing import NamedTuple

from ramet.protocol.gossip.messages import Update, decode
from tests.sim.world import seeded_world


class Cost(NamedTuple):
    links: int
    frames_per_edit: float
    bytes_per_edit: float


def gather(devices, peers_each, edits):
    """A ring with random chords, or a full mesh. Each edit is made on another device and reaches all."""
    with seeded_world(devices) as world:
        first = world.add_host("d0")
        first.folder.save(b"note.md", b"shared\n")
        for number in range(1, devices):
            world.add_host(f"d{number}", first)
        hosts = world.hosts
        chords = list(itertools.combinations(hosts, 2))
        world.rng.shuffle(chords)
        for pair in [*itertools.pairwise([*hosts, first]), *chords]:
            if len(world.wires) < devices * peers_each // 2:
                world.connect(*pair)
        while world.run(5):
            pass
        sent = []
        world.on_send = sent.append
        for number, host in enumerate(world.rng.sample(hosts, edits)):
            host.folder.append(b"note.md", b"edit %d\n" % number)
            world.run(5)
        expected = b"shared\n" + b"".join(b"edit %d\n" % number for number in range(edits))
        assert all(host.folder.files() == {b"note.md": expected} for host in hosts)
        frames = sum(len(each.frames) for each in map(decode, sent) if isinstance(each, Update))
        return Cost(len(world.wires), frames / edits, sum(map(len, sent)) / edits)


if __name__ == "__main__":
    print("devices   links  frames/edit  bytes/edit  per device")
    for devices, peers_each in [(20, 19), (200, 6)]:
        cost = gather(devices, peers_each, edits=5)
        figures = (
            f"{cost.frames_per_edit:12.0f}{cost.bytes_per_edit:12,.0f}{cost.bytes_per_edit / devices:12,.0f}"
        )
        print(f"{devices:7}{cost.links:8} {figures}", flush=True)
