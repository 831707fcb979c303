"""A ranking as text, Markdown or LaTeX."""

import math
import re
from collections.abc import Sequence

from .._utils.wording import number, with_interval
from .ranking import Place, Ranking

WRITTEN_BY = "Written by subtlevision"  # It tells our files from those that must not be replaced.
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def cells(ranking: Ranking) -> list[list[str]]:
    """The header, then a row for each method. The last two columns are the time and the verdict."""
    metric = ranking.metric
    places = ranking.places()
    columns = {
        "Method": [" ".join(place.entry["method"].split()) for place in places],
        metric.title: [number(place.value, metric.name) for place in places],
        "95% interval": [_ends(place, metric.name) for place in places],
    }
    beside = [place.entry["beside"] for place in places]
    for title in dict.fromkeys(title for scores in beside for title in scores):
        columns[title] = [
            with_interval(scores[title], metric.name) if title in scores else "n/a"
            for scores in beside
        ]
    columns["ms/image"] = [f"{place.entry['ms_per_image']:.1f}" for place in places]
    columns["Verdict"] = [place.verdict for place in places]
    return [list(columns), *map(list, zip(*columns.values()))]


def _ends(place: Place, metric: str) -> str:
    if math.isnan(place.low):
        return "n/a"
    if place.low == place.high:
        return "exact"
    return f"{number(place.low, metric)} to {number(place.high, metric)}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as lines of columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_text(ranking: Ranking, tables: Sequence[str] = ()) -> str:
    """For a terminal, with any further tables before the ranking."""
    heading = f"{ranking.title}\n{ranking.about}"
    notes = "\n".join(filter(None, [*ranking.footnotes(), ranking.sizes()]))
    return "\n\n".join(filter(None, [heading, *tables, aligned(cells(ranking)), notes]))


def as_markdown(ranking: Ranking) -> str:
    """A pipe table between its description and its notes."""
    header, *rows = cells(ranking)
    lines = ["| " + " | ".join(map(_escape_markdown, row)) + " |" for row in (header, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(header) - 2) + "---|")
    heading = _escape_markdown(f"{ranking.title}. {ranking.about}")
    notes = map(_escape_markdown, ranking.footnotes())
    return "\n\n".join([f"<!-- {WRITTEN_BY} -->", heading, "\n".join(lines), *notes]) + "\n"


def _escape_markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|#$~]", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;")


def as_latex(ranking: Ranking) -> str:
    """A booktabs table with the best score in bold. The verdicts and notes follow as comments."""
    header, *rows = cells(ranking)
    body = [[cell.translate(_LATEX) for cell in row[:-1]] for row in (header, *rows)]
    for row, plain in zip(body[1:], rows):
        if plain[1] == rows[0][1]:
            row[1] = rf"\textbf{{{row[1]}}}"
    titles, *lines = (" & ".join(row) + r" \\" for row in body)
    remarks = [f"{row[0]}: {row[-1]}" for row in rows] + ranking.footnotes()
    table = [
        f"% {WRITTEN_BY}. It needs \\usepackage{{booktabs}}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_one_line(f'{ranking.title}. {ranking.about}')}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 2)}}}",
        r"\toprule",
        titles,
        r"\midrule",
        *lines,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
        *(f"% {_one_line(remark)}" for remark in remarks),
    ]
    return "\n".join(table) + "\n"


def _one_line(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
