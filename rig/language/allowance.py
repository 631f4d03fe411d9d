"""A bound on how far a document may grow as it is unrolled and its parameters are filled in."""

from rig.errors import BadInput

MAX_CHARACTERS = 32_000_000

_CHARACTERS_PER_VALUE = 16  # so that many small values count too


class Allowance:
    """A size budget, spent before each value is built so that a huge one is never built."""

    def __init__(self) -> None:
        self._left_characters = MAX_CHARACTERS

    def spend(self, characters: int) -> None:
        self._left_characters -= characters
        if self._left_characters < 0:
            raise TooLarge(
                f"it grows past {MAX_CHARACTERS // 1_000_000} million characters once its "
                "parameters are filled in. Use shorter values, or use them less often."
            )

    def spend_on(self, node: object) -> None:
        """Spends the size of one copy of a value, with all that it holds."""
        self.spend(_CHARACTERS_PER_VALUE + (len(node) if isinstance(node, str) else 0))
        if isinstance(node, dict):
            self.spend(sum(len(str(key)) for key in node))
            node = list(node.values())
        for child in node if isinstance(node, list | tuple) else ():
            self.spend_on(child)


class TooLarge(BadInput):
    """The allowance is used up."""
