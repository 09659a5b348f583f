"""Tables and figures for a paper."""

from odvlab.report.formats import to_csv, to_markdown
from odvlab.report.latex import to_latex
from odvlab.report.tables import readable, wide, with_intervals

__all__ = ["readable", "to_csv", "to_latex", "to_markdown", "wide", "with_intervals"]
