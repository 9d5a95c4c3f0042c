"""The only scoring loop, the checks against ground truth, and the reports."""
