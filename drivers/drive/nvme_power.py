"""A drive's own power meter and its power limit, from NVMe 2.3."""

import contextlib

from drivers.drive.nvme_admin import log_page
from rig.errors import InstrumentError
from rig.models.drive import OwnMeter
from rig.protocols import Host

WATTS_BY_SCALE = {1: 0.0001, 2: 0.01}

_SMART_LOG, _SMART_BYTES, _INTERVAL_POWER = 0x02, 512, slice(240, 244)
_POWER_LOG, _POWER_LOG_BYTES, _ATTRIBUTES, _ERROR_PERCENT = 0x25, 64, 2, 56
_IS_ESTIMATE, _NO_ERROR_GIVEN = 4, 255


def own_meter(host: Host, node: str) -> OwnMeter:
    with contextlib.suppress(InstrumentError):  # its readings are still worth recording
        return parse_power_log(log_page(host, node, _POWER_LOG, _POWER_LOG_BYTES))
    return OwnMeter(error_percent=None, is_estimate=False)


def reported_w(host: Host, node: str) -> float | None:
    return parse_interval_power(log_page(host, node, _SMART_LOG, _SMART_BYTES))


def parse_power_log(page: bytes) -> OwnMeter:
    percent = page[_ERROR_PERCENT]
    return OwnMeter(
        error_percent=None if percent == _NO_ERROR_GIVEN or not any(page) else percent,
        is_estimate=bool(page[_ATTRIBUTES] & _IS_ESTIMATE),
    )


def parse_interval_power(smart_page: bytes) -> float | None:
    word = int.from_bytes(smart_page[_INTERVAL_POWER], "little")
    return round((word & 0xFFFF) * WATTS_BY_SCALE.get(word >> 16 & 3, 0), 6) or None


def limit_word(watts: float) -> int:
    """Codes a limit in steps of 10 mW."""
    return 2 << 16 | round(watts * 100)
