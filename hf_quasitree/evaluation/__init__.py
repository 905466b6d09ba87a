"""Metrics, baselines, calibration and the report."""
