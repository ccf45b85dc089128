"""One writer at a time: the operating system's lock on a local disk, a lease elsewhere."""

import logging
import os
import socket
import threading
import time
import uuid
from dataclasses import dataclass, replace

lazy import filelock

from sightmark import storage
from sightmark.database.layout import LEASES, Layout, read_if_present
from sightmark.database.manifest import from_json, to_json
from sightmark.errors import InputError, SightmarkError

log = logging.getLogger(__name__)
_BEATS_A_LEASE = 10


class Busy(SightmarkError):
    """Another run is writing the database."""

    def __init__(self, root: str, holder: str = "") -> None:
        super().__init__(
            f"Another run{holder} is writing {root}. Try again when it has finished; a run that "
            "has died needs no cleaning up."
        )


class LocalLock:
    """Ends with its process, and cannot be lost before."""

    can_be_lost = False

    def __init__(self, layout: Layout) -> None:
        self._lock = filelock.FileLock(layout.uri("lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise Busy(layout.root) from None

    def is_held(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release()


@dataclass(frozen=True)
class _Claim:
    holder: str
    token: str
    lease_s: float
    beat: int = 0
    released: bool = False


class Lease:
    """Held by whoever created the highest numbered claim, and keeps rewriting it.

    A newcomer watches that claim for a lease's length, so no two clocks are ever compared.
    """

    can_be_lost = True

    def __init__(self, layout: Layout, lease_s: float) -> None:
        self._layout = layout
        earlier = layout.numbers(LEASES)
        if earlier:
            self._wait_until_free(layout.numbered(LEASES, earlier[-1]))
        self._number = max(earlier, default=0) + 1
        self._uri = layout.numbered(LEASES, self._number)
        holder = f"process {os.getpid()} on {socket.gethostname()}"
        self._claim = _Claim(holder, uuid.uuid4().hex, lease_s)
        if not (storage.create_if_absent(self._uri, to_json(self._claim)) and self.is_held()):
            raise Busy(layout.root)
        if storage.create_if_absent(self._uri, to_json(replace(self._claim, released=True))):
            raise InputError(
                f"The server of {layout.root} ignores conditional writes (If-None-Match), so two "
                "runs could corrupt a database there. Upgrade it, or keep the database elsewhere."
            )
        for number in earlier:
            storage.delete(layout.numbered(LEASES, number))
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="sightmark-lease", daemon=True)
        self._heart.start()

    def is_held(self) -> bool:
        return self._layout.numbers(LEASES)[-1:] == [self._number]

    def release(self) -> None:
        self._ended.set()
        self._heart.join()
        self._rewrite(replace(self._claim, released=True))

    def _wait_until_free(self, uri: str) -> None:
        seen = read_if_present(uri)
        if seen is None:
            raise Busy(self._layout.root)
        claim = from_json(_Claim, seen, uri)
        if claim.released:
            return
        log.info("Checking whether %s is still running (up to %g s)", claim.holder, claim.lease_s)
        deadline = time.monotonic() + claim.lease_s
        while time.monotonic() < deadline:
            time.sleep(min(1.0, claim.lease_s / _BEATS_A_LEASE))
            if (current := read_if_present(uri)) != seen:
                if current and from_json(_Claim, current, uri).released:
                    return
                raise Busy(self._layout.root, f" ({claim.holder})")

    def _beat(self) -> None:
        while not self._ended.wait(self._claim.lease_s / _BEATS_A_LEASE):
            self._rewrite(replace(self._claim, beat=self._claim.beat + 1))

    def _rewrite(self, claim: _Claim) -> None:
        self._claim = claim
        try:
            storage.write_bytes(self._uri, to_json(claim))
        except OSError as error:
            log.warning("Could not write the lease %s: %s", self._uri, error)


def acquire(layout: Layout, lease_s: float) -> LocalLock | Lease:
    return LocalLock(layout) if storage.is_local(layout.root) else Lease(layout, lease_s)
