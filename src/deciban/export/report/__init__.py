"""A model as one HTML page that works offline, and as a compact fragment for a notebook."""

from deciban.export.report.page import compact_report, report_page, write_report

__all__ = ["compact_report", "report_page", "write_report"]
