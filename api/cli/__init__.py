"""The rig command. Heavy imports wait for the command that needs them."""
