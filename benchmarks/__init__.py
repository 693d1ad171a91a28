"""Quality, time and memory, beside the peers. docs/benchmarks.md has the commands and figures."""
