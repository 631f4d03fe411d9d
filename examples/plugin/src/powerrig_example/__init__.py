"""An example plug-in for powerrig. docs/extending.md walks through it."""
