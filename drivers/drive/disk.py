"""A whole disk as Linux's sysfs shows it. Only `link` reaches the drive."""

import re
from typing import Literal

from rig.errors import InstrumentError
from rig.models.drive import DriveIdentity, DriveLink
from rig.protocols import Host

_SYSFS_SECTOR_BYTES = 512
_FASTEST_SATA = "6.0 Gbps"
_SERIAL_FILES = "device/serial", "serial", "loop/backing_file", "device/vpd_pg80"
_REQUEST_FIELDS = 0, 4, 11, 15  # reads, writes, discards, flushes
_ATA_FIRMWARE, _ATA_MODEL = slice(106, 114), slice(114, 154)  # in the ATA Information VPD page
_PCI_ADDRESS = r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d"


class Disk:
    def __init__(self, host: Host, name: str) -> None:
        self.host, self.name = host, name
        self.folder = f"/sys/block/{name}"

    def attribute(self, name: str) -> str | None:
        return self._read(f"{self.folder}/{name}")

    @property
    def node(self) -> str:
        return f"/dev/{self.name}"

    @property
    def kind(self) -> Literal["nvme", "sata", "block"]:
        return "nvme" if self.name.startswith("nvme") else "sata" if self._ata_port else "block"

    @property
    def serial(self) -> str | None:
        """A loop device has no serial number, so the path of its backing file stands in."""
        for path, text in self.serial_files().items():
            # A SCSI or SATA drive's follows the 4-byte header of its VPD page.
            if serial := (text[4:] if path.endswith("pg80") else text).strip("\0\n "):
                return serial
        return None

    def serial_files(self) -> dict[str, str]:
        paths = (f"{self.folder}/{name}" for name in _SERIAL_FILES)
        return {path: text for path in paths if (text := self.host.read_text(path))}

    @property
    def partitions(self) -> list[str]:
        names = self.host.list_folder(self.folder)
        return [n for n in names if n.startswith(self.name) and self.attribute(f"{n}/partition")]

    @property
    def scsi_host(self) -> str | None:
        port = re.search(r"/(host\d+)/target", self.host.resolve(self.folder))
        return f"/sys/class/scsi_host/{port[1]}" if port else None

    @property
    def link_policy_file(self) -> str | None:
        return f"{self.scsi_host}/link_power_management_policy" if self._ata_port else None

    @property
    def controller(self) -> str | None:
        """Finds a PCIe NVMe controller's folder. With multipath, it is under a subsystem."""
        if self.kind != "nvme":
            return None
        names = self.host.list_folder(f"{self.folder}/device")
        ways = ["", *(f"/device/{name}" for name in names if re.fullmatch(r"nvme\d+", name))]
        for way in ways:
            path = self.host.resolve(self.folder + way)
            if found := re.match(rf".*/{_PCI_ADDRESS}/nvme/nvme\d+", path):
                return found[0]
        return None

    @property
    def controller_node(self) -> str:
        """A drive may refuse a feature of its controller that is set through a namespace."""
        controller = self.controller
        return f"/dev/{controller.rsplit('/', 1)[1]}" if controller else self.node

    @property
    def pci_device(self) -> str | None:
        return (controller := self.controller) and controller.rsplit("/", 2)[0]

    def commands_seen(self) -> int | None:
        """`stat` misses SMART and the like, but the SCSI layer and NVMe's interrupts do not."""
        if scsi_count := self.attribute("device/iorequest_cnt"):
            return int(scsi_count, 16)
        fields = (self.attribute("stat") or "").split()
        if not fields:
            return None
        count = sum(int(fields[at]) for at in _REQUEST_FIELDS if at < len(fields))
        if controller := self.controller:
            queues = rf"^ *\d+:((?: +\d+)+) .*\b{controller.rsplit('/', 1)[1]}q\d+$"
            lines = re.findall(queues, self.host.read_text("/proc/interrupts") or "", re.MULTILINE)
            return sum(int(number) for line in lines for number in line.split()) if lines else count
        return count

    def identity(self, simulated: bool) -> DriveIdentity:
        sectors = self.attribute("size")
        if sectors is None:
            raise InstrumentError(f"{self.folder} is gone. Check the drive's power and cable.")
        pci = self.pci_device
        node = int((pci and self._read(f"{pci}/numa_node")) or -1)
        # The kernel's copy of IDENTIFY has whole names. `model` and `rev` are cut short.
        ata_page = self.host.read_text(f"{self.folder}/device/vpd_pg89") or ""
        firmware = _ata_text(ata_page[_ATA_FIRMWARE]) or self.attribute("device/firmware_rev")
        cache = self.attribute("queue/write_cache")
        return DriveIdentity(
            kind=self.kind,
            model=_ata_text(ata_page[_ATA_MODEL]) or self.attribute("device/model"),
            serial=self.serial,
            firmware=firmware or self.attribute("device/rev"),
            capacity_bytes=int(sectors) * _SYSFS_SECTOR_BYTES,
            sector_bytes=int(self.attribute("queue/logical_block_size") or _SYSFS_SECTOR_BYTES),
            volatile_cache=None if cache is None else cache == "write back",
            numa_node=node if node >= 0 else None,
            simulated=simulated,
        )

    def link(self) -> DriveLink | None:
        """On PCIe this reads the drive's registers, which wakes the link."""
        if self._ata_port:
            speed = self._read(f"/sys/class/ata_link/link{self._ata_port}/sata_spd") or ""
            return DriveLink(speed=speed, max_speed=_FASTEST_SATA) if speed[:1].isdigit() else None
        pci = self.pci_device
        speed, max_speed, width, max_width = (
            (pci and self._read(f"{pci}/{when}_link_{what}")) or ""
            for what in ("speed", "width")
            for when in ("current", "max")
        )
        if not all(text[:1].isdigit() for text in (speed, max_speed, width, max_width)):
            return None
        return DriveLink(
            speed=speed.removesuffix(" PCIe"),
            max_speed=max_speed.removesuffix(" PCIe"),
            width=int(width),
            max_width=int(max_width),
        )

    @property
    def _ata_port(self) -> str | None:
        port = re.search(r"/ata(\d+)/", self.host.resolve(self.folder))
        return port[1] if port else None

    def _read(self, path: str) -> str | None:
        text = self.host.read_text(path)
        return None if text is None else text.strip()


def _ata_text(text: str) -> str:
    """ATA stores text with each pair of characters swapped."""
    return "".join(b + a for a, b in zip(text[::2], text[1::2], strict=False)).strip("\0 ")


def disks_with_serial(host: Host, serial: str) -> list[Disk]:
    """An NVMe drive has one disk for each namespace."""
    disks = (Disk(host, name) for name in host.list_folder("/sys/block"))
    return [disk for disk in disks if disk.serial == serial and disk.attribute("hidden") != "1"]
