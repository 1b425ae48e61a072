"""Ops for tests, and a slow definition of what they mean that shares no code with the state."""

from hypothesis import strategies as st

from ramet.crdt.clock import make_dot
from ramet.crdt.format.photos.collections import album_key, group_key
from ramet.crdt.format.photos.ops import Code, body
from ramet.crdt.format.photos.record import Media, id_of
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME, ORPHANS, TRASH
from ramet.crdt.state import Op

# Items, albums and groups draw on the same ids, as nothing keeps them apart.
IDS = [bytes([letter]) * 16 for letter in b"ABCD"]


def dot(number):
    return make_dot(number + 1, bytes([number % 3]) * 16)


def ops_of(*bodies, start=0):
    return [Op(dot(number), b"", each) for number, each in enumerate(bodies, start)]


def creation(media, name="x.jpg", seconds=0, aae=None, live_video=None, thumbnail=None):
    fields = [media, name, [seconds, None], 5, media * 2, None, [1.5, 2.5], aae, live_video, thumbnail, None]
    return body(Code.MediaCreation, *fields)


def state_of(*batches):
    state = PhotosState()
    for batch in batches:
        state.apply(batch)
    return state


def _bodies(length):
    ids, names = st.sampled_from(IDS), st.sampled_from(["", "a", "b/é"])
    maybe_id, maybe_name = st.none() | ids, st.none() | names
    rare_id = st.sampled_from([None] * 20 + IDS)
    dots = st.lists(st.integers(0, length).map(dot), max_size=12)
    thumbnails = st.sampled_from([None, [b"t" * 32, 3], [b"u" * 32, 4]])
    fields = {
        Code.MediaRename: [ids, maybe_name],
        Code.MediaPropsUpdate: [ids, st.sampled_from(["name", "trashed", ""]), names],
        Code.MediaTrashSet: [ids, st.booleans()],
        Code.MediaDeletion: [st.lists(ids, max_size=2)],
        Code.ApplePhotosResourceOriginAdded: [ids, names, st.sampled_from([None, [7, 60]]), names, names],
        Code.ApplePhotosCollectionLinkAdded: [ids, names, st.sampled_from(["album", "folder"])],
        Code.AlbumCreation: [ids, names, maybe_id],
        Code.AlbumMediaAdd: [ids, ids],
        Code.AlbumMediaRemove: [ids, ids, dots],
        Code.AlbumDeletion: [ids],
        Code.AlbumRename: [ids, maybe_name],
        Code.AlbumReparent: [ids, maybe_id],
        Code.AlbumThumbnailSet: [ids, maybe_id],
        Code.GroupCreation: [ids, ids],
        Code.GroupMediaAdd: [ids, ids],
        Code.GroupMediaRemove: [ids, ids, dots],
        Code.GroupDeletion: [ids],
    }
    each = {code: st.builds(body, st.just(code), *parts) for code, parts in fields.items()}
    each[Code.MediaCreation] = st.builds(
        creation, ids, names, st.integers(-1, 2), rare_id, rare_id, thumbnails
    )
    assert each.keys() == set(range(1, 19))  # tests/formats has the later ones.
    common = [Code.MediaCreation, Code.AlbumCreation, Code.AlbumMediaAdd, Code.GroupMediaAdd]
    return st.sampled_from([*each, *common * 3]).flatmap(each.get)


histories = st.lists(_bodies(60), min_size=15, max_size=60).map(lambda bodies: ops_of(*bodies))


def observe(state):
    """All that the state shows."""
    table, collections = state.media, state.collections

    def listed(view):
        return [id_of(record) for record in state.views[view]]

    items = {id_: table.get(id_) for id_ in IDS if table.is_live(id_)}
    return {
        "home": listed(HOME),
        "trash": listed(TRASH),
        "orphans": listed(ORPHANS),
        "items": {
            id_: (table.name(media), media.thumbnail, table.properties(id_), len(table.origins(id_)))
            for id_, media in items.items()
        },
        "albums": {
            album: (
                parent,
                collections.name(album),
                collections.chosen_cover(album),
                listed(album_key(album)),
            )
            for album, parent in collections.albums.items()
        },
        "groups": {group: (album, listed(group_key(group))) for group, album in collections.groups.items()},
        "links": {name: collections.linked_albums(name, "album") for name in ("", "a")},
    }


def expected(ops):
    def find(codes, *start):
        """The dots and bodies that start so, oldest first."""
        fits = (
            op for op in sorted(ops) if op.body[0] in codes and tuple(op.body[1 : 1 + len(start)]) == start
        )
        return [(op.dot, op.body) for op in fits]

    def last(codes, *start, field=-1):
        return ([None] + [each[field] for _, each in find(codes, *start)])[-1]

    dead = {id_ for _, each in find([Code.MediaDeletion]) for id_ in each[1]}
    live = {
        i: Media.from_creation(c[0][1]) for i in IDS if (c := find([Code.MediaCreation], i)) and i not in dead
    }
    companions = {c for _, each in find([Code.MediaCreation]) for c in each[8:10] if c != each[1]}
    items = sorted(live.keys() - companions, key=lambda i: (live[i].date.seconds, i), reverse=True)
    home = [item for item in items if not last([Code.MediaTrashSet], item)]

    def members(add, collection):
        def stays(item):
            gone = {dot for _, each in find([add + 1], collection, item) for dot in each[3]}
            return any(dot not in gone for dot, _ in find([add], collection, item))

        return list(filter(stays, home))

    created = [album for album in IDS if find([Code.AlbumCreation], album)]
    requested = {album: find([Code.AlbumCreation, Code.AlbumReparent], album)[-1] for album in created}

    def parent(album):
        chain = [album]
        while (above := requested[chain[-1]][1][-1]) in requested and above not in chain:
            chain.append(above)
        breaks_cycle = above == album and album == min(chain, key=lambda member: requested[member][0])
        return None if breaks_cycle else requested[album][1][-1]

    def visible(album):
        return album is None or (
            album in requested and not find([Code.AlbumDeletion], album) and visible(parent(album))
        )

    def first_unless(value, first):
        return first if value is None else value

    albums = {
        album: (
            parent(album),
            first_unless(
                last([Code.AlbumCreation, Code.AlbumRename], album, field=2),
                find([Code.AlbumCreation], album)[0][1][2],
            ),
            last([Code.AlbumThumbnailSet], album),
            members(Code.AlbumMediaAdd, album),
        )
        for album in filter(visible, IDS)
    }
    groups = {
        group: (made[0][1][2], members(Code.GroupMediaAdd, group))
        for group in IDS
        if (made := find([Code.GroupCreation], group))
        and made[0][1][2] in albums
        and not find([Code.GroupDeletion], group)
    }
    placed = {item for entry in (*albums.values(), *groups.values()) for item in entry[-1]}
    links = [each for _, each in find([Code.ApplePhotosCollectionLinkAdded])]
    return {
        "home": home,
        "trash": [item for item in items if item not in home],
        "orphans": [item for item in home if item not in placed],
        "items": {
            id_: (
                first_unless(last([Code.MediaRename], id_), media.name),
                media.thumbnail,
                {
                    k: v
                    for k, v in dict(each[2:] for _, each in find([Code.MediaPropsUpdate], id_)).items()
                    if v
                },
                len(find([Code.ApplePhotosResourceOriginAdded], id_)),
            )
            for id_, media in live.items()
        },
        "albums": albums,
        "groups": groups,
        "links": {name: [each[1] for each in links if each[2:] == [name, "album"]] for name in ("", "a")},
    }
