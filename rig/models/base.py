"""The base of every model."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Built on first use: each process needs few of them, and a run starts several processes."""

    model_config = ConfigDict(defer_build=True)
