"""What a run records about the drive: what it is, what it can do, and how it fared."""

from typing import Literal, Self

from pydantic import Field

from rig.models.base import Model

IdleCondition = Literal["active", "partial", "slumber", "devsleep", "apst", "apst-l1", "apst-l1.2"]
EraseMethod = Literal["data", "crypto", "enhanced"]
Ranked = Literal["read_throughput", "read_latency_mean", "write_throughput", "write_latency_mean"]

CONDITIONS: dict[str, list[IdleCondition]] = {
    "sata": ["active", "partial", "slumber", "devsleep"],
    "nvme": ["active", "apst", "apst-l1", "apst-l1.2"],
}
"""For each kind of drive, the lightest first."""
CONDITION_TITLES: dict[IdleCondition, str] = {
    "active": "active idle",
    "partial": "partial",
    "slumber": "slumber",
    "devsleep": "DevSleep",
    "apst": "APST",
    "apst-l1": "APST + L1",
    "apst-l1.2": "APST + L1.2",
}


class DriveLink(Model):
    speed: str = Field(examples=["16.0 GT/s", "6.0 Gbps"])
    max_speed: str = Field(description="A PCIe drive's own best; for SATA, the standard's.")
    width: int | None = None
    max_width: int | None = None


class NvmePowerState(Model):
    """As the drive declares it. Null where it does not say."""

    number: int
    operational: bool
    max_w: float | None
    idle_w: float | None
    active_w: float | None
    entry_s: float | None
    exit_s: float | None
    active_workload: int | None = Field(None, description="NVMe's number for `active_w`'s load.")
    ranks: dict[Ranked, int] = Field({}, description="Among the states. The best is 0.")


class OwnMeter(Model):
    """What a drive that reports its own power says of those readings."""

    error_percent: int | None
    is_estimate: bool


class NvmeFeatures(Model):
    power_states: list[NvmePowerState]
    apst: bool
    erase_methods: list[EraseMethod]
    erases_all_namespaces: bool
    warning_c: float | None = Field(description="The temperature from which it may throttle.")
    apst_timer_s: float | None = Field(
        None, description="Until its deepest sleep, as it was found."
    )
    has_power_limit: bool = False
    own_meter: OwnMeter | None = None
    atomic_sectors: int = Field(1, description="A write of so many survives a power cut whole.")


class SataFeatures(Model):
    hipm: bool
    dipm: bool
    devsleep: bool
    erase_methods: list[EraseMethod]
    erase_s: float | None = Field(description="The drive's own longest estimate.")
    frozen: bool
    has_password: bool
    locked: bool


class DriveIdentity(Model):
    kind: Literal["file", "sata", "nvme", "block"]
    model: str | None = None
    serial: str | None = None
    firmware: str | None = None
    capacity_bytes: int
    sector_bytes: int | None = None
    volatile_cache: bool | None = Field(None, description="Whether writes need a flush.")
    link: DriveLink | None = None
    numa_node: int | None = None
    nvme: NvmeFeatures | None = Field(None, description="Null unless nvme-cli could tell.")
    sata: SataFeatures | None = Field(None, description="Null unless hdparm could tell.")
    simulated: bool = False

    def cut_short(self) -> Self:
        """As SCSI names a SATA drive, which is all that some runs have stored of it."""
        model, firmware = self.model or "", self.firmware or ""
        names = {"model": model[:16].strip(), "firmware": firmware[4:8].strip() or firmware[:4]}
        return self.model_copy(update={key: text or None for key, text in names.items()})

    def named_like(self, other: "DriveIdentity") -> Self:
        """Cut short if `other` is this very drive, and has only the short form of its model."""
        short = self.cut_short()
        is_same = self.kind != "nvme" and (short.serial, short.model) == (other.serial, other.model)
        return short if is_same and other == other.cut_short() else self


class Smart(Model):
    """One reading. Null where the drive does not say."""

    healthy: bool | None = None
    temperature_c: float | None = None
    written_bytes: int | None = None
    used_percent: int | None = None
    media_errors: int | None = None
    power_cycles: int | None = None
    power_w: float | None = Field(None, description="Its own mean of the last whole second.")
    hot: bool | None = Field(None, description="Over its own warning temperature.")
    throttle_count: int | None = Field(None, description="Rises while or when it throttles.")
    counters: dict[str, int] = Field({}, description="All that it gave, by the tool's own names.")


class Temperature(Model):
    time_s: float
    celsius: float
    has_throttled: bool | None = Field(None, description="Since the step began.")


class ReportedPower(Model):
    time_s: float
    watts: float


class Health(Model):
    before: Smart
    after: Smart
    temperatures: list[Temperature] = Field([], description="Read while I/O ran.")
    powers: list[ReportedPower] = Field([], description="The same, from the drive's own meter.")
    polled_every_s: float | None = Field(None, description="Null if SMART was not read meanwhile.")
    throttled: bool | None = Field(description="Null if the drive has no way to say.")

    @property
    def hottest_c(self) -> float | None:
        read_c = [self.before.temperature_c, self.after.temperature_c]
        read_c += [temperature.celsius for temperature in self.temperatures]
        return max((celsius for celsius in read_c if celsius is not None), default=None)


class PowerCap(Model):
    state: int | None = Field(description="Null for a power limit.")
    max_w: float | None
    held: bool | None = Field(None, description="By the highest 1 s mean or, if shorter, the mean.")

    @property
    def label(self) -> str:
        return f"{self.max_w:g} W limit" if self.state is None else f"PS{self.state}"


class RailInrush(Model):
    peak_a: float
    rise_a_per_s: float = Field(description="The steepest, between samples `rise_s` apart.")
    rise_s: float
    charge_c: float


class PowerUpFigures(Model):
    """From the moment that the voltage rose."""

    inrush_w: float = Field(description="The highest sample until it was ready.")
    inrush_a: dict[str, float] = Field(description="The same for each rail's current.")
    ready_s: float = Field(description="Until its host had it again.")
    ready_uncertainty_s: float
    energy_j: float = Field(description="Until then.")
    rails: dict[str, RailInrush] = {}
