"""Speed and peak memory beside the peers. Run `python -m benchmarks --help`."""
