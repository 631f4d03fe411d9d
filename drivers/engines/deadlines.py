"""How long I/O may take before its drive counts as hung."""

from rig.models.actions import Workload
from rig.protocols import IoTarget

OVERDUE_S = 60

_SLOWEST_IOPS = 10


def pass_deadline_s(size_bytes: int, block_bytes: int) -> float:
    return size_bytes / block_bytes / _SLOWEST_IOPS


def workload_deadline_s(workload: Workload, target: IoTarget) -> float:
    if not workload.is_one_pass:
        return workload.planned_s + OVERDUE_S
    size_bytes = workload.region_bytes(target.capacity_bytes)
    paced_s = size_bytes / workload.block_bytes / workload.rate_iops if workload.rate_iops else 0
    return pass_deadline_s(size_bytes, workload.block_bytes) + paced_s + OVERDUE_S
