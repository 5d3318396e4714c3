"""Timings beside peers, and calibration studies. Run a module with `python -m benchmarks.NAME`."""
