"""The base of every model."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """A model is built on first use, as a run starts several processes that each need few."""

    model_config = ConfigDict(defer_build=True)
