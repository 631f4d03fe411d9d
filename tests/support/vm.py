"""Debian's kernel in QEMU, with drives of its own. It sees this computer's files, read-only."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

TOOLS = ["qemu-system-x86_64", "busybox", "cpio", "dmsetup", "mkfs.ext4", "fio"]

_MODULES = "nvme ahci sd_mod virtio_pci 9p 9pnet_virtio crc32c_generic ext4 dm-mod raid1 loop"
_DRIVE_BYTES = 256 * 1024**2
_INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir /proc /sys /host
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
depmod
for module in {modules}; do modprobe $module; done
until [ -b /dev/nvme0n2 ] && [ -b /dev/nvme0n3 ] && [ -b /dev/sdb ]; do sleep 0.2; done
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
for folder in proc sys dev; do mount --bind /$folder /host/$folder; done
mount -t tmpfs run /host/run
mkdir /host/run/lock /host/run/tmp
tools=/usr/sbin:/usr/bin:/sbin:/bin:{unpacked}/sbin:{unpacked}/usr/sbin
libraries={unpacked}/usr/lib/x86_64-linux-gnu
chroot /host /usr/bin/env TMPDIR=/run/tmp PATH="$tools" LD_LIBRARY_PATH="$libraries" {command}
poweroff -f
"""


def _module_files(folder, wanted):
    """With what they depend on, as each module's own `depends` says."""
    files = {path.stem.replace("-", "_"): path for path in folder.rglob("*.ko")}
    found, waiting = {}, list(wanted)
    while waiting:
        if (name := waiting.pop().replace("-", "_")) in files and name not in found:
            found[name] = files[name]
            depends = re.search(rb"\0depends=([\w,-]*)\0", files[name].read_bytes())
            waiting += depends[1].decode().split(",") if depends else []
    return found.values()


def _initramfs(kernel, folder, command):
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    (root / "dev").mkdir()
    shutil.copy(shutil.which("busybox"), root / "bin/busybox")
    (modules,) = kernel.glob("lib/modules/*")
    for path in _module_files(modules, _MODULES.split()):
        copy = root / path.relative_to(kernel)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    (root / "init").write_text(
        _INIT.format(
            modules=_MODULES, unpacked=shlex.quote(str(kernel)), command=shlex.join(command)
        )
    )
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in root.rglob("*")).encode()
    archive = subprocess.run(
        ["cpio", "-o", "-H", "newc"], input=names, cwd=root, capture_output=True, check=True
    )
    (folder / "initrd").write_bytes(archive.stdout)
    return folder / "initrd"


def run_in_vm(kernel: Path, folder: Path, command: list[str], deadline_s: float) -> str:
    """Returns its console. Software emulation, as KVM may hang when nested."""
    drives = {
        "n1": "nvme-ns,bus=controller,nsid=1",
        "n2": "nvme-ns,bus=controller,nsid=2,logical_block_size=4096,physical_block_size=4096",
        "n3": "nvme-ns,bus=controller,nsid=3,logical_block_size=4096,physical_block_size=4096,"
        "ms=8,pi=1,pil=1",
        "s1": "ide-hd,bus=ide.0,serial=TESTSATA1,rotation_rate=1",
        "s2": "ide-hd,bus=ide.1,serial=TESTSATA2,"
        "model=Samsung SSD 860 EVO 1TB,ver=RVT04B6Q,rotation_rate=1",
    }
    arguments = [
        *("qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-cpu", "max", "-m", "2048"),
        *("-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", next(kernel.glob("boot/vmlinuz-*"))),
        *("-initrd", _initramfs(kernel, folder, command)),
        *("-append", "console=ttyS0 loglevel=1 panic=-1"),
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        *("-device", "pcie-root-port,id=slot1,chassis=1"),
        *("-device", "nvme,id=controller,bus=slot1,serial=TESTNVME"),
        *("-device", "pcie-root-port,id=slot2,chassis=2", "-device", "virtio-rng-pci,bus=slot2"),
    ]
    for name, device in drives.items():
        with (folder / name).open("wb") as image:
            image.truncate(_DRIVE_BYTES)
        arguments += ["-drive", f"file={folder / name},if=none,id={name},format=raw,discard=unmap"]
        arguments += ["-device", f"{device},drive={name}"]
    result = subprocess.run(
        arguments, stdin=subprocess.DEVNULL, capture_output=True, timeout=deadline_s
    )
    return (result.stdout + result.stderr).decode(errors="replace")
