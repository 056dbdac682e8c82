"""The parts of the simulator in benchmarks/worlds.py."""
