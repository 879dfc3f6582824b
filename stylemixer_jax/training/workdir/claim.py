"""Makes sure that a work directory is one run's own, and that all of that run's hosts see it."""

import contextlib
import secrets
from collections.abc import Callable, Iterator

import filelock
import numpy as np
from etils import epath

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.training import hosts


@contextlib.contextmanager
def claimed(workdir: epath.Path) -> Iterator[Callable[[], None]]:
    """Yields a check for all hosts to make before they write to `workdir`.

    On a disk a second run is refused, by a lock that the system releases however the first
    ends. Buckets have no such lock, so there the newest run takes over and the older one stops.
    """
    owner, token = workdir / ".owner", str(hosts.from_lead(np.int32(secrets.randbits(31))))

    def is_lost() -> bool:
        return not owner.exists() or owner.read_text() != token

    def check() -> None:
        with hosts.together():
            if hosts.is_lead() and is_lost():
                raise StyleMixerError(f"{workdir}: another run has taken over this directory")

    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.is_lead():
                workdir.mkdir(parents=True, exist_ok=True)
                if not is_remote(workdir):
                    stack.enter_context(_locked(workdir))
                owner.write_text(token)
        if apart := hosts.where(is_lost()):
            raise StyleMixerError(
                f"{workdir}: host {apart[0]} does not see the same folder as host 0, so no"
                " checkpoint could be saved. Give --workdir a gs:// path, or a folder on a file"
                " system that all hosts share"
            )
        yield check


def is_remote(workdir: epath.Path) -> bool:
    return "://" in str(workdir)


def _locked(workdir: epath.Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise StyleMixerError(f"{workdir}: another run is using this directory") from None
