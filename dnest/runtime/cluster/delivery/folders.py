"""Private folders that go with the last process that uses them, however it ends."""

import os
import secrets
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".dnest-data-"
_TOUCH_EVERY, _STALE_AFTER = 3600.0, 24 * 3600.0  # seconds
# It waits for the end of its input, which comes when the process that started it dies.
_JANITOR = 'trap "" HUP INT TERM; read -r _; rm -f "$1/users/$2"; rmdir "$1/users" && rm -rf "$1"'


@contextmanager
def private_folder(folder: Path, files: Sequence[str]) -> Iterator[Path]:
    """Join the users of a folder. The first makes it, with these empty files and a random `id`."""
    user = secrets.token_hex(8)
    _remove_stale(folder.parent)
    with ExitStack() as stack:
        with suppress(OSError):  # no shell
            janitor = subprocess.Popen(
                ["/bin/sh", "-c", _JANITOR, "dnest-janitor", folder, user],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(janitor)
            stack.callback(janitor.kill)
        stack.callback(_leave, folder, user)
        _join(folder, user, files)
        left = threading.Event()
        stack.callback(left.set)
        threading.Thread(target=_keep_fresh, args=(folder, left), daemon=True).start()
        yield folder


def _join(folder: Path, user: str, files: Sequence[str]) -> None:
    draft = folder.with_name(f"{folder.name}-{user}")
    draft.mkdir(mode=0o700)
    try:
        (draft / "users").mkdir(mode=0o700)
        for name in ("id", f"users/{user}", *files):
            (draft / name).touch(mode=0o600)
        (draft / "id").write_text(user)
        try:
            draft.rename(folder)  # fails if another process was first
        except OSError:
            if folder.lstat().st_uid != draft.stat().st_uid:
                raise PermissionError(f"{folder} belongs to another user") from None
            (folder / "users" / user).touch(mode=0o600)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _leave(folder: Path, user: str) -> None:
    with suppress(OSError):
        (folder / "users" / user).unlink(missing_ok=True)
        (folder / "users").rmdir()  # fails while there are others
        shutil.rmtree(folder, ignore_errors=True)


def _keep_fresh(folder: Path, left: threading.Event) -> None:
    while not left.wait(_TOUCH_EVERY):
        with suppress(OSError):
            os.utime(folder)


def _remove_stale(parent: Path) -> None:
    """What a power cut left, or a signal that killed the janitor too."""
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.lstat().st_mtime > _STALE_AFTER:
                shutil.rmtree(folder)
