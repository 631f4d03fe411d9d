"""One module for each kind of file that `rig import` reads."""
