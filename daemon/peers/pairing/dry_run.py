"""Both sides of `join --dry-run`, which follows a proved code in place of the admission."""

from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.transport.tls import TlsSocket
from ramet.protocol.pairing import Offer, WrongCodeError
from ramet.protocol.streams import LARGE_MESSAGE
from ramet.protocol.wire import pack, plain_text, unpack


async def dry_run(socket: TlsSocket, spaces: Spaces, offer: Offer, options: dict[str, Any]) -> dict[str, Any]:
    async def ask(question: Any) -> Any:
        await socket.send_message(pack(question))
        return await next_answer()

    async def next_answer() -> Any:
        match unpack(await socket.receive_message(LARGE_MESSAGE)):
            case [answer, *_]:
                return answer
            case str(cause):
                raise RametError(
                    f"the other device cannot tell what a join would do: {plain_text(cause, 500)}"
                )
        raise WrongCodeError

    if space := spaces.get(offer.space_id):
        raise RametError(
            f"this device already has that space, as {space.name!r}; a join would change no file"
        )
    settings = spaces.settings_for(offer.kind, options, joining=True)
    receive_only = bool(await next_answer())
    plan = await spaces.kind_named(offer.kind).dry_run(settings, receive_only, ask)
    await socket.send_message(pack(None))
    return {"space": offer.name, "kind": offer.kind, "dry_run": True, "receive_only": receive_only, **plan}


async def answer_dry_run(socket: TlsSocket, space: Space, receive_only: bool) -> None:
    """Each answer is in a list, and a failure is a text. The joiner ends it with nil."""
    await socket.send_message(pack([receive_only]))
    while (question := unpack(await socket.receive_message(LARGE_MESSAGE))) is not None:
        try:
            answer: object = [await space.kind.answer_dry_run(question)]
        except RametError as error:
            answer = str(error)
        await socket.send_message(pack(answer))
