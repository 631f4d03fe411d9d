"""The one place where a bench file becomes live objects."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

from api.worker.process import MeterProcess
from drivers.drive.block import BlockDrive
from drivers.drive.file import FileDrive
from drivers.drive.nbd import NbdDrive
from drivers.engines.act_like import ActLike
from drivers.engines.act_storage import ActStorage
from drivers.engines.builtin import BuiltinEngine
from drivers.engines.command import CommandEngine
from drivers.engines.fio import FioEngine
from drivers.engines.integrity import TaggedWriter
from drivers.engines.probe import DirectProber
from drivers.engines.replay import ThreadReplayer
from drivers.host.computer import Computer
from drivers.host.machine import Machine
from drivers.host.ssh import SshMachine
from drivers.meters.sigrok.kind import SigrokDevice
from drivers.sim.host_client import SimulatedHost
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from rig.errors import BadInput, Refused
from rig.language.kinds import StepKinds
from rig.meters.installed import MeterKinds
from rig.meters.kind import kind_of
from rig.models.bench import BenchConfig, SimulatedMeterSettings, SimulatorConfig, TargetConfig
from rig.models.documents import Document
from rig.models.run import LOGIC_SOURCE, METER_SOURCE, HostSystem
from rig.protocols import Drive
from rig.storage.locks import claim_device, device_file
from rig.storage.store import Store
from sequences.bench.hardware import Hardware
from sequences.bench.service import Service
from sequences.bench.station import Stations
from sequences.runner.recovery import recovering
from sequences.runs import open_runs

SIMULATED_BENCH = BenchConfig(name="simulated bench", simulator=SimulatorConfig())
"""Stands for no bench file. Only on this one does a sequence choose its simulated drive."""


@contextlib.contextmanager
def open_service(
    data_folder: Path | None, config: BenchConfig, transcript: Path | None = None
) -> Iterator[Service]:
    """Owns the bench until the block ends. The meter is connected on first use."""
    with contextlib.ExitStack() as stack:
        runs = stack.enter_context(open_runs(data_folder))
        stack.enter_context(recovering(store := runs.store))

        def open_simulated(profile: str) -> Hardware:
            simulator = SimulatorConfig(profile=profile)
            other = SIMULATED_BENCH.model_copy(update={"simulator": simulator})
            return _open_bench(stack, store, other, None)

        bench = _open_bench(stack, store, config, transcript)
        stations = Stations(bench, open_simulated if config is SIMULATED_BENCH else None)
        with contextlib.closing(Service(runs, stations, StepKinds())) as service:
            yield service


def _open_bench(
    stack: contextlib.ExitStack, store: Store, config: BenchConfig, transcript: Path | None
) -> Hardware:
    if config.simulator:
        simulator = stack.enter_context(Simulator(Options(**dict(config.simulator))))
        config = _with_simulator(simulator, config, MeterKinds())
    meter = kind_of(config)
    names = set() if config.simulator else {meter.lock_name}  # a simulator is never shared
    if config.logic:
        names.add(SigrokDevice(url=config.logic.url).lock_name)
    names |= _target_lock_names(config)
    for name in names:
        stack.callback(claim_device(name).release)

    def worker(role: str, transcript: Path | None = None) -> MeterProcess:
        return stack.enter_context(contextlib.closing(MeterProcess(config, role, transcript)))

    computer = Computer()
    if config.host:
        remote = stack.enter_context(contextlib.closing(SshMachine(config.host)))
        computer = Computer(cast(Machine, remote), remote.fresh_clock)
    fio = FioEngine(computer=computer)
    drives = {name: _drive(target, computer) for name, target in config.targets.items()}
    counters = partial(_counters, config, drives, computer.machine)
    return Hardware(
        config=config,
        instrument=worker(METER_SOURCE, transcript),
        logic=worker(LOGIC_SOURCE) if config.logic else None,
        drives=drives,
        engines={"fio": fio, "builtin": BuiltinEngine(computer)},
        job_engine=fio,
        act_engines={"act_storage": ActStorage(computer), "fio": ActLike(fio)},
        replayer=ThreadReplayer(computer),
        prober=DirectProber(computer),
        integrity=TaggedWriter(computer),
        command_engine=CommandEngine(computer, config.commands, drives, counters),
        host_system=partial(_host_system, computer, fio),
        cautions=meter.cautions,
        voltage_records=_voltage_records(config, store),
    )


def _voltage_records(config: BenchConfig, store: Store) -> list[Path]:
    """Returns two paths: one that every data directory shares, and one that survives a reboot."""
    if config.simulator or not config.meter:  # a simulator's voltages end with this process
        return []
    shared = device_file(kind_of(config).lock_name, f"-{os.geteuid()}.voltages")
    return [shared, store.folder / shared.name]


def _target_lock_names(config: BenchConfig) -> set[str]:
    names = set()
    owners: dict[Path, str] = {}
    for name, target in config.targets.items():
        path = target.file or target.device or target.nbd or Path()
        path = path if config.host else path.resolve()
        if owners.setdefault(path, name) != name:  # or one could overwrite what the other protects
            raise BadInput(f"The targets {owners[path]} and {name} are both {path}. Remove one.")
        if not (config.simulator and target.nbd):
            where = f" on {config.host.url}" if config.host and not target.serial else ""
            names.add(f"The target {target.serial or path}{where}")
    return names


def _with_simulator(simulator: Simulator, config: BenchConfig, meters: MeterKinds) -> BenchConfig:
    """Returns the bench with the simulator's meter, wiring and defaults filled in."""
    assert config.simulator
    file, own = simulator.bench_file(), config.model_dump(mode="json", exclude_defaults=True)
    file["meter"] |= config.simulator.model_dump(
        mode="json", include={*SimulatedMeterSettings.model_fields}, exclude_defaults=True
    )
    wiring = file["rails"] if isinstance(file["rails"], dict) else {}
    own["rails"] = {
        name: wiring.get(name, {}) | rail for name, rail in own.get("rails", {}).items()
    }
    file |= {key: value for key, value in own.items() if value and key != "simulator"}
    reached = meters.bench(Document("The simulated bench", file))
    return reached.model_copy(update={"simulator": config.simulator})


def _drive(target: TargetConfig, computer: Computer) -> Drive:
    if target.file:
        return FileDrive(target.file, target.size_bytes, target.destructible, computer)
    if target.device and target.serial:
        consent = target.destructible, target.power_cycle
        return BlockDrive(computer.machine, target.device, target.serial, *consent)
    assert target.nbd and target.sim_host
    return NbdDrive(SimulatedHost(target.sim_host), target.nbd, simulated=True)


def _counters(
    config: BenchConfig, drives: dict[str, Drive], machine: Machine, name: str
) -> str | None:
    """Returns the kernel's `stat` file for a device, or for the device under a file."""
    if isinstance(drive := drives[name], BlockDrive):
        return f"{drive.disk().folder}/stat"
    if (file := config.targets[name].file) is None:
        return None
    folder = Path(machine.resolve(str(file.absolute()))).parent
    if (status := machine.status(str(folder))) is None:
        raise Refused(f"{folder} does not exist. Mount the drive, or fix the path.")
    return f"/sys/dev/block/{os.major(status['filesystem'])}:{os.minor(status['filesystem'])}/stat"


def _host_system(computer: Computer, fio: FioEngine) -> HostSystem:
    clock = computer.clock().fit() if computer.clock else None
    return HostSystem(**computer.machine.facts(), fio=fio.version, clock=clock)
