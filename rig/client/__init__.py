"""What a user's script or test suite calls. `import rig` offers it all."""
