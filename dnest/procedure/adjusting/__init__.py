"""Decision thresholds and calibration."""
