"""The one place where a bench file becomes live objects."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

from api.meter_process import MeterProcess
from drivers.drive.file import FileDrive
from drivers.drive.linux import LinuxDrive
from drivers.quarch.transport import parse_url
from drivers.sim.options import Options
from drivers.sim.process import Simulator
from drivers.sim.sysfs import SimulatedHost
from drivers.workload.builtin import BuiltinEngine
from drivers.workload.fio import FioEngine
from rig.locks import claim_device
from rig.models.bench import BenchConfig, SimulatorConfig, TargetConfig
from rig.protocols import Drive
from rig.store import Store
from sequences.bench import Bench
from sequences.service import Service

SIMULATED_BENCH = BenchConfig(name="simulated bench", simulator=SimulatorConfig())


@contextlib.contextmanager
def open_service(data_folder: Path | None, config: BenchConfig) -> Iterator[Service]:
    """Owns the bench until the block ends. The meter is connected on first use."""
    with contextlib.ExitStack() as stack:
        store = Store(data_folder)
        stack.callback(store.catalog.close)
        if config.simulator:
            simulator = stack.enter_context(Simulator(Options(**dict(config.simulator))))
            config = _reaching(simulator, config)
        assert config.meter
        stack.callback(claim_device(_meter_name(config.meter.url)).release)
        for path in {
            (target.file or target.nbd or Path()).resolve() for target in config.targets.values()
        }:
            stack.callback(claim_device(f"The target {path}").release)
        drives = {name: _drive(target) for name, target in config.targets.items()}
        instrument = stack.enter_context(contextlib.closing(MeterProcess(config.meter)))
        fio = FioEngine()
        bench = Bench(
            config, instrument, drives, {"fio": fio, "builtin": BuiltinEngine()}, fio.version
        )
        yield stack.enter_context(contextlib.closing(Service(store, bench)))


def _reaching(simulator: Simulator, config: BenchConfig) -> BenchConfig:
    """The simulator supplies the meter, and whatever else the file leaves out."""
    simulated = BenchConfig.model_validate(simulator.bench_file())
    return config.model_copy(
        update={
            "meter": simulated.meter,
            "rails": config.rails or simulated.rails,
            "targets": config.targets or simulated.targets,
        }
    )


def _meter_name(url: str) -> str:
    """By address, so that two names for one meter share a lock."""
    host, port = parse_url(url)
    with contextlib.suppress(OSError):
        host = socket.gethostbyname(host)
    return f"The meter at {host}:{port}"


def _drive(target: TargetConfig) -> Drive:
    if target.file:
        return FileDrive(target.file, target.size_bytes, target.destructible)
    assert target.nbd and target.sim_host
    host = SimulatedHost(target.sim_host)
    return LinuxDrive(host, host.drive_name(), target.nbd, simulated=True)
