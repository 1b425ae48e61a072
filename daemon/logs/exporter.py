"""An exporter for the OpenTelemetry Python SDK. It needs the `otel` extra."""

import logging
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.logs.export import LogRecordExporter, LogRecordExportResult

from ramet.crdt.errors import RametError
from ramet.daemon.home import Home
from ramet.daemon.logs.otlp import MAX_REQUEST_SIZE, Request
from ramet.daemon.logs.sender import Sender

log = logging.getLogger(__name__)
# Passed on to the root logger, a failed export could cause the next one.
log.propagate = False


class RametLogRecordExporter(LogRecordExporter):
    """An export succeeds when its records are durable on this device, whether or not any peer is near."""

    def __init__(self, space: str | None = None, *, home: Home | None = None, patience: float = 5) -> None:
        self._sender = Sender(space, home, patience)
        self._shut_down = False

    def export(self, batch: Sequence[ReadableLogRecord]) -> LogRecordExportResult:
        try:
            fault = "the exporter has been shut down" if self._shut_down else self._send(batch)
        except (RametError, OSError) as error:
            fault = str(error)
        if fault:
            log.warning("ramet did not take all of %d log records: %s", len(batch), fault)
            return LogRecordExportResult.FAILURE
        return LogRecordExportResult.SUCCESS

    def force_flush(self, timeout_millis: float = 10_000) -> bool:
        """Nothing waits here."""
        return True

    def shutdown(self, timeout_millis: float = 30_000, **_: Any) -> None:
        self._shut_down = True

    def _send(self, batch: Sequence[ReadableLogRecord]) -> str:
        request = Request()
        # Given a whole batch, the encoder would sort it by logger, and lose the program's order.
        for _, run in groupby(batch, lambda record: (record.resource, record.instrumentation_scope)):
            request.MergeFrom(encode_logs(list(run)))
        if len(batch) > 1 and request.ByteSize() > MAX_REQUEST_SIZE:
            first, second = self._send(batch[: len(batch) // 2]), self._send(batch[len(batch) // 2 :])
            return first or second
        return str(self._sender.send(request)["reason"])
