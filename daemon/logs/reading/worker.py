"""The child process that builds columns. It reads some batches, answers with their columns, and repeats."""

import sys

import msgpack

from ramet.daemon.logs.reading.columns import VERSION, build_columns
from ramet.daemon.logs.store.batches import StoredBatch
from ramet.storage.steps import finish

END_OF_PART = "end"


def main() -> None:
    if sys.argv[1:] != [str(VERSION)]:
        sys.exit("ramet was upgraded while its daemon ran")
    with open(0, "rb", buffering=0) as source, open(0, "wb", closefd=False) as answers:
        messages = msgpack.Unpacker(source, read_size=1 << 20)
        while True:  # When the daemon hangs up, `unpack` raises.
            batches = (fields and StoredBatch(*fields) for fields in iter(messages.unpack, END_OF_PART))
            answers.write(msgpack.packb(finish(build_columns(batches))))
            answers.flush()


if __name__ == "__main__":
    main()
