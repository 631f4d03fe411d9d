"""Writing a value with only the digits that its error bar supports."""

import math

_MOST_DIGITS = 7
_MOST_DIGITS_IF_PARTLY_KNOWN = 4


def with_bar(value: float, bar: float, is_whole: bool = True, sign: str = "") -> str:
    """Like `45 ± 11`. A bar that leaves out an unknown error ends in `+?`. It is rounded up."""
    bar_digits, most = (2, _MOST_DIGITS) if is_whole else (1, _MOST_DIGITS_IF_PARTLY_KNOWN)
    decimals = max(most - 1 - _exponent(value or bar or 1), 0)
    if bar:
        if abs(value) > bar / 2 and _exponent(value) <= _exponent(_rounded_up(bar, 1)):
            bar_digits = 2  # or 16 would read as 20
        decimals = min(decimals, bar_digits - 1 - _exponent(_rounded_up(bar, bar_digits)))
    number = _written(round(value, decimals) or 0.0, decimals, sign)
    if not bar:
        return number if is_whole else f"{number} ± ?"
    steps = math.ceil(round(bar * 10**decimals, 9)) or 1
    return f"{number} ± {_written(steps / 10**decimals, decimals)}{'' if is_whole else '+?'}"


def with_range(value: float, low: float, high: float, is_whole: bool = True) -> str:
    """Like `100 (45 to 700)`. Its ends are rounded outwards."""
    decimals = 1 - _exponent(value or high or low)
    scale = 10.0**decimals
    ends = math.floor(round(low * scale, 9)), math.ceil(round(high * scale, 9))
    low_text, high_text = (_written(it / scale, decimals) for it in ends)
    number = _written(round(value, decimals), decimals)
    return f"{number} ({low_text} to {high_text}{'' if is_whole else '+?'})"


def rounded_up(bound: float) -> str:
    """Two digits of a half-width or an upper bound."""
    if bound <= 0:
        return "0"
    bound = _rounded_up(bound, 2)
    return _written(bound, 1 - _exponent(bound))


def _rounded_up(value: float, digits: int) -> float:
    step = 10.0 ** (_exponent(value) + 1 - digits)
    return math.ceil(round(value / step, 9)) * step


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)) + 1e-12)


def _written(value: float, decimals: int, sign: str = "") -> str:
    return f"{value:{sign},.{max(decimals, 0)}f}"
