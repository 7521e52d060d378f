"""A script that becomes bubblewrap, and leaves a child to make the mounts in the root for it.

bubblewrap reads the whole mount table after each mount, and compares every two mounts in a folder
that it binds. So thousands cannot be made by it, nor before it. The child waits until bubblewrap
has built the rest of the sandbox, joins its mount namespace, mounts, and only then lets the
command start. To the command these mounts are just like bubblewrap's own. It needs Linux 5.12.

Arguments: ROOT LAYER... -- BWRAP ARGUMENT...

A layer is the first letter of an `Access` and a path relative to the root. The first is the root
itself, and outer ones come before inner ones.

Or: --overlays (LOWEST KEPT UPPER WORK)... -- PROGRAM ARGUMENT...

That is for a bubblewrap without `--overlay`. In namespaces of the script's own, each overlay is
mounted on its upper folder, from where bubblewrap binds it.
"""

import ctypes
import fcntl
import os
import stat
import struct
import sys
import time

# The C library wraps these late or never. Only Alpha and MIPS number them differently.
_OPEN_TREE, _MOVE_MOUNT, _FSOPEN, _FSCONFIG, _FSMOUNT = range(428, 433)
_OPENAT2, _MOUNT_SETATTR = 437, 442
_AT_FDCWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOVE_BETWEEN_DESCRIPTORS, _RESOLVE_NO_SYMLINKS = 0x1, 0x44, 0x4
_FSCONFIG_SET_STRING, _FSCONFIG_CMD_CREATE, _NS_GET_USERNS = 1, 6, 0xB701
_READ_ONLY, _NO_SUID_OR_DEVICES = 0x1, 0x6
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
# Importing `signal` for these would add a third to this script's start.
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25
_POLL_S = 0.001

_libc = ctypes.CDLL(None, use_errno=True)


def main(words: list[bytes]) -> None:
    end = words.index(b"--")
    (root, *layers), (program, *arguments) = words[:end], words[end + 1 :]
    if root == b"--overlays":
        _mount_overlays(layers)
        _become([program, *arguments])
    from_bubblewrap, info = os.pipe()
    # The end of its input would release the command too. A pipe that it can write has no end.
    gate = os.open(f"/proc/self/fd/{os.pipe()[0]}", os.O_RDWR)
    if os.fork() == 0:
        os.close(info)
        _mount_and_release(from_bubblewrap, gate, root, layers)
        return
    for descriptor in (info, gate):
        os.set_inheritable(descriptor, True)
    _become([program, b"--info-fd", b"%d" % info, b"--block-fd", b"%d" % gate, *arguments])


def _become(argv: list[bytes]) -> None:
    # Python adds to its own environment and ignores two signals. The command gets neither.
    with open("/proc/self/environ", "rb") as file:
        env = dict(entry.split(b"=", 1) for entry in file.read().split(b"\0") if entry)
    for ignored in (_SIGPIPE, _SIGXFSZ):
        _libc.signal(ignored, None)
    os.execve(argv[0], argv, env)


def _mount_overlays(folders: list[bytes]) -> None:
    user, group = os.getuid(), os.getgid()
    _checked(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "unshare")
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    for start in range(0, len(folders), 4):
        four = folders[start : start + 4]
        # By descriptor, because a comma or a colon in a path would end it.
        lowest, kept, upper, work = (b"/proc/self/fd/%d" % os.open(f, os.O_PATH) for f in four)
        options = b"lowerdir=%b:%b,upperdir=%b,workdir=%b" % (kept, lowest, upper, work)
        # Without `volatile`, the command's end would wait until the whole disk is written out.
        options += b",userxattr,volatile"
        _checked(
            _libc.mount(b"overlay", four[2], b"overlay", ctypes.c_ulong(0), options), "overlay"
        )


def _mount_and_release(from_bubblewrap: int, gate: int, root: bytes, layers: list[bytes]) -> None:
    import json  # here, it loads while bubblewrap is at work

    with open(from_bubblewrap, "rb") as file:
        info = json.loads(file.read() or b"null")
    if not info or not _wait_until_built(info["child-pid"]):
        return  # bubblewrap has failed, and says why
    try:
        _join(info["child-pid"], info["mnt-namespace"])
        _lay(root, layers)
    except Exception as error:
        print(f"mounter: {error}", file=sys.stderr, flush=True)
        os.kill(info["child-pid"], _SIGKILL)
    else:
        os.write(gate, b"1")


def _wait_until_built(sandbox: int) -> bool:
    """Wait until a process has no capability left to mount with. False if it ends first."""
    while True:
        try:
            with open(f"/proc/{sandbox}/status", "rb") as file:
                if b"\nCapPrm:\t0000000000000000\n" in file.read():
                    return True
        except (FileNotFoundError, ProcessLookupError):
            return False
        time.sleep(_POLL_S)


def _join(sandbox: int, expected: int) -> None:
    mounts = os.open(f"/proc/{sandbox}/ns/mnt", os.O_RDONLY)
    if os.fstat(mounts).st_ino != expected:
        raise OSError("the sandbox is not in the namespace that bubblewrap named")
    # Whoever made a user namespace has every capability on joining it from outside.
    for namespace in (fcntl.ioctl(mounts, _NS_GET_USERNS), mounts):
        _checked(_libc.setns(namespace, 0), "setns")


def _lay(root: bytes, layers: list[bytes]) -> None:
    # This descriptor goes on leading to the root as it is now, beneath all that covers it.
    beneath = _open(_AT_FDCWD, root)
    whole = _copy(beneath, _READ_ONLY if layers[0] == b"R." else 0)
    # Only what is mounted can be copied, so the empty file lies between the root and its copy.
    _attach(spare := _new_folder(), root)
    empty = os.open("empty", os.O_CREAT | os.O_RDONLY, 0o600, dir_fd=spare)
    _attach(whole, root)
    made_up: set[int] = set()
    hidden_folders = []
    for layer in layers[1:]:
        access, path = layer[:1], os.path.join(root, layer[1:])
        source = _open(beneath, layer[1:])
        is_folder = stat.S_ISDIR(os.fstat(source).st_mode)
        if made_up:
            _make_mount_point(path, is_folder, made_up)
        if access in (b"W", b"R"):
            mount = _copy(source, _READ_ONLY if access == b"R" else 0)
        elif is_folder:
            made_up.add(os.fstat(mount := _new_folder()).st_dev)
            if access == b"H":
                hidden_folders.append(path)
        else:
            mount = _copy(empty, _READ_ONLY)
        _attach(mount, path)
        os.close(mount)
        os.close(source)
    # A hidden folder is sealed last, once the mount points inside it have been made.
    for path in hidden_folders:
        _restrict(folder := _open(_AT_FDCWD, path), _READ_ONLY, 0)
        os.close(folder)


def _make_mount_point(path: bytes, is_folder: bool, made_up: set[int]) -> None:
    """Create a path that is missing because one of the `made_up` file systems covers it."""
    outer = path
    while not os.path.lexists(outer):
        outer = os.path.dirname(outer)
    if outer != path and os.lstat(outer).st_dev in made_up:
        os.makedirs(path if is_folder else os.path.dirname(path), 0o755, exist_ok=True)
        if not is_folder:
            os.mknod(path)


def _open(folder: int, path: bytes) -> int:
    """Open a path that holds no link: a running command may have swapped one in."""
    how = struct.pack("3Q", os.O_PATH, 0, _RESOLVE_NO_SYMLINKS)
    return _call(ascii(os.fsdecode(path)), _OPENAT2, folder, path, how, len(how))


def _copy(source: int, flags: int) -> int:
    """A mount that shows what is at and below a path, and is attached nowhere yet."""
    how = _OPEN_TREE_CLONE | _AT_EMPTY_PATH | _AT_RECURSIVE
    mount = _call("open_tree", _OPEN_TREE, source, b"", how)
    _restrict(mount, flags | _NO_SUID_OR_DEVICES, _AT_RECURSIVE)
    return mount


def _new_folder() -> int:
    """A mount of an empty folder in memory, attached nowhere yet."""
    system = _call("fsopen", _FSOPEN, b"tmpfs", 0)
    _call("fsconfig", _FSCONFIG, system, _FSCONFIG_SET_STRING, b"mode", b"0755", 0)
    _call("fsconfig", _FSCONFIG, system, _FSCONFIG_CMD_CREATE, 0, 0, 0)
    mount = _call("fsmount", _FSMOUNT, system, 0, _NO_SUID_OR_DEVICES)
    os.close(system)
    return mount


def _attach(mount: int, path: bytes) -> None:
    target = _open(_AT_FDCWD, path)
    _call("move_mount", _MOVE_MOUNT, mount, b"", target, b"", _MOVE_BETWEEN_DESCRIPTORS)
    os.close(target)


def _restrict(mount: int, flags: int, reach: int) -> None:
    change = struct.pack("4Q", flags, 0, 0, 0)
    _call("mount_setattr", _MOUNT_SETATTR, mount, b"", _AT_EMPTY_PATH | reach, change, len(change))


def _call(subject: str, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
    return _checked(_libc.syscall(*words), subject)


def _checked(result: int, subject: str) -> int:
    if result < 0:
        raise OSError(f"{subject}: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    try:
        main([os.fsencode(word) for word in sys.argv[1:]])
    except OSError as error:
        sys.exit(f"mounter: {error}")
