"""A small packed file must not unpack into a huge one."""

from rig.errors import BadInput

MOST_TIMES = 200  # a table of numbers packs 3 to 30 times

_ALWAYS_ALLOWED_BYTES = 64_000_000


def check_expansion(label: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(MOST_TIMES * packed_bytes, _ALWAYS_ALLOWED_BYTES):
        raise BadInput(
            f"{label} unpacks to over {MOST_TIMES} times its size, as no capture does. If it is "
            "sound, unpack it yourself, and import that or pack it again with no compression."
        )
