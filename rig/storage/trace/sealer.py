"""Sealing full chunks in the background, so that their writer need not wait."""

from concurrent.futures import Future, ThreadPoolExecutor

from rig.storage.trace.table import IndexOfRows, Table, seal


class Sealer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "seal")
        self._sealing: list[Future[None]] = []

    def add(self, table: Table, first_row: int, index_of: IndexOfRows) -> None:
        self._sealing.append(self._thread.submit(seal, table, first_row, index_of))

    def raise_if_failed(self) -> None:
        while self._sealing and self._sealing[0].done():
            self._sealing.pop(0).result()

    def close(self) -> None:
        """Waits until every chunk is sealed."""
        self._thread.shutdown()
        self.raise_if_failed()
