"""HTML pages that need no other file."""

import base64
import html
import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_OPEN_UP_TO = 12  # rows
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
p, li { overflow-wrap: anywhere }
table { border-collapse: collapse; margin: .5em 0 1em; font-variant-numeric: tabular-nums }
td, th { padding: .15em .7em; text-align: right; vertical-align: top }
tbody th, .text td, .text th { text-align: left }
tr { border-bottom: 1px solid #ddd }
details { overflow-x: auto } summary { cursor: pointer; font-weight: 600; margin: .4em 0 }
img { max-width: 100% }
"""


def element(tag: str, text: object) -> str:
    return f"<{tag}>{html.escape(str(text))}</{tag}>"


def bullets(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(element('li', line) for line in lines)}</ul>"


def table(title: str, frame: "pd.DataFrame", open_up_to: int = _OPEN_UP_TO, **options: Any) -> str:
    """`options` are those of `to_html`."""
    import pandas as pd

    usual: dict[str, Any] = {"border": 0, "na_rep": "", "float_format": "{:.3f}".format}
    with pd.option_context("display.max_colwidth", None):
        body = frame.to_html(**usual | options)
    state = " open" * (len(frame) <= open_up_to)
    return f"<details{state}>{element('summary', title)}{body}</details>"


def image(figure: "Figure", description: str) -> str:
    figure.savefig(content := io.BytesIO(), format="png", dpi=110)
    source = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/png;base64,{source}">'


def page(title: str, parts: Iterable[str]) -> str:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{element('title', title)}<style>{_STYLE}</style>{element('h1', title)}"
    )
    return "\n".join([head, *parts, "</html>\n"])
