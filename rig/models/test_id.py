"""What a segment tested, and the part that it plays in a method."""

from typing import Literal, Self

from pydantic import ConfigDict, Field

from rig.models.base import Model
from rig.units import format_block_size

Role = Literal["test", "sweep", "support", "preparation", "trial", "whole", "zero"]
"""
test         It stands by itself, and gets bars in a report.
sweep        It is a point on a curve, and gets bars only if it is a headline.
support      It serves another test. A baseline compares it, and a report leaves it out.
preparation  It only brings the drive into a condition, so nothing compares it.
trial        It is one try in a search. The search's result stands for it.
whole        It is all of a recording or an import.
zero         It is a meter's reading with no drive, or with a resistor in its place.
"""


class IoPattern(Model):
    """The settings of a workload along which a report can draw curves."""

    model_config = ConfigDict(frozen=True)

    pattern: Literal["random", "sequential"]
    block_bytes: int
    read_percent: int
    threads: int
    queue_depth: int

    @property
    def depth(self) -> int:
        return self.threads * self.queue_depth

    def title(self, block: bool = True, mix: bool = True, depth: bool = True) -> str:
        """Like `4k random read QD32`. A curve's title leaves out the setting that it varies."""
        read = self.read_percent
        words = [
            (block, format_block_size(self.block_bytes)),
            (True, self.pattern),
            (mix, {100: "read", 0: "write"}.get(read, f"{read}/{100 - read} mix")),
            (depth, f"QD{self.depth}"),
        ]
        return " ".join(word for is_wanted, word in words if is_wanted)


class TestId(Model):
    """It is the same for the same test on any drive, and under any power cap."""

    __test__ = False  # pytest would take it for a test class
    model_config = ConfigDict(frozen=True)

    kind: str = Field(description="The kind of step, or `window`.", examples=["workload"])
    io: IoPattern | None = None
    settings: tuple[str, ...] = Field((), description="A word for each other one that counts.")
    tag: str | None = Field(None, description="The step's `tag`.")
    sweep: str | None = Field(None, description="The name of the sweep that it is a point of.")
    part: str | None = Field(None, description="Which of the step's segments this is.")
    title: str = Field("", description="Its settings in words. With `io`, only the other ones.")
    name: str | None = Field(None, description="The step's own name, without any power cap.")

    @property
    def key(self) -> str:
        """The identity as one string, to look a test up by. Nothing reads its parts."""
        return self.key_with(depth=True)

    def key_with(self, depth: bool) -> str:
        words = [self.kind]
        if io := self.io:
            words += [io.pattern, f"bs{io.block_bytes}", f"read{io.read_percent}"]
            words += [f"t{io.threads}", f"qd{io.queue_depth}"] if depth else []
        key = "/".join([*words, *self.settings])
        if tags := "/".join(filter(None, [self.tag, self.sweep])):
            key += f"#{tags}"
        return f"{key}/{self.part}" if self.part else key

    @property
    def full_title(self) -> str:
        return self.io.title() + self.title if self.io else self.title

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    @classmethod
    def of_window(cls, name: str) -> Self:
        return cls(kind="window", settings=(name,), title=name)
