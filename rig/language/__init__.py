"""The sequence language: from what people write to the steps that are run."""
