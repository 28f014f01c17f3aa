"""Runs a command, and saves what a power cut at each of its syncs would have left of a directory.

    cut_power.py DISK WITNESS CUTS [--without PATTERN] -- COMMAND...

A cut keeps of each file its bytes at its last sync, and of each directory its names at its last
sync. That is the least that POSIX promises. What DISK holds at the start counts as synced.

Each cut is `CUTS/NUMBER/disk`. Beside it, `witness` is the file WITNESS as it was at that moment,
which stands for the world outside the disk. `--without` ignores the syncs of the paths that match.

It follows the command's threads with ptrace, and no other process. For Linux 5.3 or later.
"""

import argparse
import ctypes
import os
import platform
import re
import signal
import stat
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The numbers of `fsync` and `fdatasync`, and that of `syncfs`.
SYNCS, SYNC_ALL = {"x86_64": ((74, 75), 306), "aarch64": ((82, 83), 267)}[platform.machine()]

TRACE_ME, TO_NEXT_SYSCALL, SET_OPTIONS, GET_SYSCALL_INFO = 0, 24, 0x4200, 0x420E
# Mark the stops at system calls, follow threads, report `exec`, and end the command with this.
OPTIONS = 0x1 | 0x8 | 0x10 | 0x10_0000
AT_SYSCALL = signal.SIGTRAP | 0x80
ENTERING = 1
ALL_THREADS = 0x4000_0000

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4


@dataclass(frozen=True)
class Node:
    mode: int
    # A file's bytes, or a link's target.
    content: bytes = b""
    # A directory's names, with their inodes.
    entries: tuple[tuple[str, int], ...] = ()


Cut = list[tuple[Path, int, Node]]


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.synced: dict[int, Node] = {}
        self.root_inode = self.meet(root)
        self.synced |= self.read_all()

    def meet(self, path: Path, follow: bool = False) -> int:
        """Gives a thing's inode. It stays open, so that no later file gets that number."""
        held = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        found = os.fstat(held)
        if found.st_ino in self.synced:
            os.close(held)
        else:
            target = os.readlink(b"", dir_fd=held) if stat.S_ISLNK(found.st_mode) else b""
            self.synced[found.st_ino] = Node(found.st_mode, target)
        return found.st_ino

    def read(self, path: Path) -> dict[int, Node]:
        """What a sync of a file or a directory saves."""
        inode, mode = self.meet(path, follow=True), path.stat().st_mode
        if not stat.S_ISDIR(mode):
            return {inode: Node(mode, path.read_bytes())}
        return {inode: Node(mode, entries=tuple(self.entries(path)))}

    def entries(self, directory: Path) -> Iterator[tuple[str, int]]:
        for path in sorted(directory.iterdir()):
            try:
                yield path.name, self.meet(path)
            except FileNotFoundError:
                continue

    def read_all(self) -> dict[int, Node]:
        nodes: dict[int, Node] = {}
        for path in [self.root, *self.root.rglob("*")]:
            if not path.is_symlink() and (path.is_dir() or path.is_file()):
                nodes |= self.read(path)
        return nodes

    def cut(self) -> Cut:
        things, pending = [], [(Path(), self.root_inode)]
        while pending:
            path, inode = pending.pop()
            things.append((path, inode, self.synced[inode]))
            pending += [(path / name, below) for name, below in self.synced[inode].entries]
        return things


def save(cut: Cut, root: Path) -> None:
    files: dict[int, Path] = {}
    for relative, inode, node in cut:
        path = root / relative
        if stat.S_ISDIR(node.mode):
            path.mkdir(parents=True)
        elif stat.S_ISLNK(node.mode):
            path.symlink_to(os.fsdecode(node.content))
        elif inode in files:
            path.hardlink_to(files[inode])
        else:
            files[inode] = path
            path.write_bytes(node.content)
            path.chmod(stat.S_IMODE(node.mode))


def syscalls(command: list[str]) -> Iterator[tuple[int, tuple[int, int] | None]]:
    """Gives a thread with the number and the first argument of a call as it enters, and with None
    as it leaves. The thread waits meanwhile."""
    process = os.fork()
    if process == 0:
        if libc.ptrace(TRACE_ME, 0, 0, 0) != 0:
            sys.exit(f"cannot use ptrace: {os.strerror(ctypes.get_errno())}")
        os.execvp(command[0], command)
    if not os.WIFSTOPPED(os.waitpid(process, 0)[1]):
        sys.exit("the command did not start")
    libc.ptrace(SET_OPTIONS, process, 0, OPTIONS)
    libc.ptrace(TO_NEXT_SYSCALL, process, 0, 0)
    info = ctypes.create_string_buffer(88)
    while True:
        thread, status = os.waitpid(-1, ALL_THREADS)
        if not os.WIFSTOPPED(status):
            if thread != process:
                continue
            if status != 0:
                sys.exit("the command failed")
            return
        stop = os.WSTOPSIG(status)
        if stop == AT_SYSCALL:
            libc.ptrace(GET_SYSCALL_INFO, thread, len(info), ctypes.addressof(info))
            phase, number, argument = struct.unpack_from("B23xQQ", info.raw)
            yield thread, (number, argument) if phase == ENTERING else None
        is_ours = stop in (AT_SYSCALL, signal.SIGTRAP, signal.SIGSTOP)
        libc.ptrace(TO_NEXT_SYSCALL, thread, 0, 0 if is_ours else stop)


def moments(disk: Disk, command: list[str], without: str | None) -> Iterator[None]:
    """Stops just before each sync takes effect, and at the end."""
    syncing: dict[int, dict[int, Node]] = {}
    for thread, call in syscalls(command):
        if call is None and thread in syncing:
            yield
            disk.synced |= syncing.pop(thread)
        elif call is not None and call[0] in (*SYNCS, SYNC_ALL):
            file = Path(f"/proc/{thread}/fd/{call[1]}")
            if without and re.search(without, os.readlink(file)):
                syncing[thread] = {}
            else:
                syncing[thread] = disk.read_all() if call[0] == SYNC_ALL else disk.read(file)
    yield


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("disk", "witness", "cuts"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--without")
    end = sys.argv.index("--")
    args = parser.parse_args(sys.argv[1:end])

    disk, last, count = Disk(args.disk), None, 0
    for _ in moments(disk, sys.argv[end + 1 :], args.without):
        cut, witness = disk.cut(), args.witness.read_bytes()
        if (cut, witness) != last:
            place = args.cuts / f"{count:04}"
            save(cut, place / "disk")
            (place / "witness").write_bytes(witness)
            last, count = (cut, witness), count + 1


main()
