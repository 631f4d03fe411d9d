"""What a simulated NVMe drive declares, and the logs of its own power meter."""

from drivers.sim.profile import Profile, SleepState

_KELVIN = 273
_CENTIWATTS, _TENTHS_OF_MILLIWATTS = 2, 1


def resting_states(profile: Profile) -> list[SleepState]:
    """Each distinct APST timer becomes one power state, described by its deepest form."""
    by_timer = {it.after_s: it for it in profile.sleep if "apst" in it.needs}
    return [by_timer[after_s] for after_s in sorted(by_timer)]


def identity(profile: Profile) -> dict[str, object]:
    states = [
        _descriptor(
            it.rank,
            max_power=round(it.max_w * 100),
            idle_power=round(it.idle_w * 100),
            idle_scale=_CENTIWATTS if it.idle_w else 0,
            active_power=round(it.active_w * 100),
            active_scale=_CENTIWATTS if it.active_w else 0,
            active_power_work=it.active_load,
        )
        for it in profile.power_states
    ]
    for state in (resting := resting_states(profile)):
        claims = state.declares
        states.append(
            _descriptor(
                len(states),
                flags=3,
                max_power=round((claims.max_w or state.watts) * 1e4),
                idle_power=round(claims.idle_w * 1e4),
                idle_scale=_TENTHS_OF_MILLIWATTS if claims.idle_w else 0,
                exit_lat=round((claims.exit_s or state.exit_s) * 1e6),
            )
        )
    return {
        "ctratt": profile.has_power_limit << 20 | bool(profile.own_meter) << 21,
        "oacs": 2,
        "npss": len(states) - 1,
        "apsta": int(bool(resting)),
        "wctemp": round(profile.heat.throttle_c) + _KELVIN,
        "fna": 4,
        "awupf": 7,
        "psds": states,
    }


def log_page(profile: Profile, number: int, last_second_w: float) -> bytes | None:
    page, meter = bytearray(512), profile.own_meter
    if meter and number == 0x02:
        centiwatts = round(last_second_w * (1 + meter.reads_high_percent / 100) * 100)
        page[240:243] = bytes([centiwatts & 0xFF, centiwatts >> 8, _CENTIWATTS])
    elif meter and number == 0x25:
        page[4], page[56] = 64, round(meter.error_percent)
    else:
        return None
    return bytes(page)


def _descriptor(rank: int, **fields: int) -> dict[str, int]:
    names = "flags entry_lat exit_lat idle_power idle_scale active_power active_scale"
    ranks = dict.fromkeys(["read_tput", "read_lat", "write_tput", "write_lat"], rank)
    return dict.fromkeys(names.split(), 0) | ranks | fields
