"""The report."""

REPORT_FILES = ("report.html", "mislabelled.csv")
