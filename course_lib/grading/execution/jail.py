"""The guards that a kernel puts on itself, on Linux, before any student code runs.

None needs root or namespaces, so they work on CI runners too, and none can be taken off again.
"""

import ctypes
import errno
import os
import site
import socket
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from course_lib.files import PACKAGE, course_root

SYSTEM_FILES = (
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/usr/share/fonts",
    "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/dev/urandom", "/proc/cpuinfo",
    "/proc/meminfo", "/sys/devices/system/cpu",
)  # fmt: skip
OWN_LIBRARIES = "/proc/self/maps"
REFUSED_CALLS = (
    "fork vfork execve execveat setsid setpgid unshare setns mount"  # new processes
    " connect io_uring_setup"  # any socket that is not the kernel's own
    " ptrace process_vm_readv process_vm_writev pidfd_open tkill rt_sigqueueinfo rt_tgsigqueueinfo"
    " shmget shmat msgget semget mq_open memfd_create fallocate add_key keyctl"  # unwatched storage
)
# These could change others' files or processes. They report success, which libraries insist on.
IGNORED_CALLS = (
    "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat"
    " setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
    " setpriority sched_setaffinity sched_setscheduler sched_setattr sched_setparam ioprio_set"
)
NEWER_IGNORED_CALLS = (452, 463, 466)  # fchmodat2, setxattrat, removexattrat: on every processor
CLONE_THREAD = 0x10000
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 1, 4, 36


def readable() -> list[Path]:
    """List what student code may read: Python, its packages and the library, but no solutions."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    prefixes = [f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix)]
    packages = [*site.getsitepackages(), *(p for p in sys.path if p.endswith("-packages"))]
    library = [str(PACKAGE), str(course_root() / "data" / "catalogue.json")]
    paths = map(Path, (*SYSTEM_FILES, *python, *prefixes, *packages, *library))
    return sorted({path.resolve() for path in paths if path.exists()})


def confine_files(scratch: Path, *also_readable: Path) -> None:
    """Use Landlock to limit reading to `readable()`, and writing to the scratch folder."""
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False)
    if rules.abi_version < 3:
        raise OSError("Before Linux 6.2, Landlock lets a readable file be truncated.")
    reading = AccessFs.READ_FILE | AccessFs.READ_DIR
    for path in (*readable(), *also_readable):
        rules.add_path_rule(path, access=reading if path.is_dir() else AccessFs.READ_FILE)
    writing = AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    # scikit-learn finds its libraries here. Held open, the file stays the one that the rule names.
    os.open(OWN_LIBRARIES, os.O_RDONLY)
    rules.add_path_rule(OWN_LIBRARIES, access=AccessFs.READ_FILE)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | writing)
    making = AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.MAKE_SOCK  # and no symbolic links
    removing = AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR | AccessFs.REFER
    rules.add_path_rule(scratch, access=reading | writing | making | removing).apply()


def confine_calls(*folders: Path) -> None:
    """Use seccomp to refuse the system calls for the network and for other processes."""
    import pyseccomp as seccomp

    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None).capset(header, nothing):  # root becomes an ordinary owner of its files
        raise OSError("Cannot give up capabilities.")
    rules, refuse = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.ERRNO(errno.EPERM)
    for name in REFUSED_CALLS.split():
        rules.add_rule(refuse, name)
    for call in (*IGNORED_CALLS.split(), *NEWER_IGNORED_CALLS):
        rules.add_rule(seccomp.ERRNO(0), call)
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # libc then uses clone, which we can read
    rules.add_rule(refuse, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, CLONE_THREAD, 0))
    absent = seccomp.ERRNO(errno.EOPNOTSUPP)  # ZeroMQ aborts on any other answer
    rules.add_rule(absent, "socket", seccomp.Arg(0, seccomp.NE, socket.AF_UNIX))
    for name in ("socket", "socketpair"):  # a datagram needs no `connect`
        rules.add_rule(absent, name, seccomp.Arg(1, seccomp.MASKED_EQ, 0b10, socket.SOCK_DGRAM))
    for name in ("kill", "tgkill"):
        rules.add_rule(refuse, name, seccomp.Arg(0, seccomp.NE, os.getpid()))
    rules.add_rule(refuse, "prlimit64", seccomp.Arg(0, seccomp.NE, 0))
    rules.add_rule(refuse, "prctl", seccomp.Arg(0, seccomp.EQ, PR_SET_PDEATHSIG))
    rules.load()


# Each mechanism, with what it guards.
MECHANISMS: dict[str, tuple[Callable[..., None], tuple[str, ...]]] = {
    "seccomp": (confine_calls, ("network", "processes")),
    "landlock": (confine_files, ("files",)),
}
GUARDS = ("files", "network", "processes")


def become(user: str, scratch: Path) -> None:
    """Give up root for good, keeping only the scratch folder."""
    import pwd

    account = pwd.getpwnam(user)
    for path in (scratch, *scratch.rglob("*")):
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
    os.setgroups([])
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1)  # or it could not read its own /proc entries


def set_resource_limits(memory_bytes: int, file_bytes: int) -> None:
    """Set the system's own limits, for whatever grows faster than `LimitWatcher` can see."""
    import resource

    import psutil

    wanted = {
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + memory_bytes + 2**30,
        resource.RLIMIT_FSIZE: 2 * file_bytes,
        resource.RLIMIT_NOFILE: 128,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in wanted.items():
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (limit, limit) if hard < 0 or hard > limit else (hard, hard))
