"""HTML in which text stays text: whatever is not already `Html` is escaped."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

# Colours are translucent or inherited, so that they suit a notebook's light and dark themes.
_STYLE = """
.ccm{font:14px/1.5 system-ui,sans-serif;text-align:left}
.ccm h3,.ccm h4{font-size:1em;margin:1.1em 0 .3em}
.ccm h4,.ccm code,.ccm pre{font-family:ui-monospace,Menlo,Consolas,monospace}
.ccm p{margin:.4em 0}
.ccm pre{margin:.4em 0;padding:.6em;background:#8881;border-radius:4px;overflow-x:auto}
.ccm .scroll{overflow-x:auto;margin:.4em 0}
.ccm table{border-collapse:collapse;margin:0;font-size:inherit;table-layout:auto}
.ccm table tr:nth-child(n){background:none}
.ccm table th,.ccm table td{padding:.2em .7em;text-align:left;vertical-align:top;
border-bottom:1px solid #8883}
.ccm table th{font-weight:600;white-space:nowrap}
.ccm .heat td{text-align:right;font-variant-numeric:tabular-nums;white-space:nowrap}
.ccm .heat thead th{text-align:right}
.ccm .final{outline:2px solid currentColor;outline-offset:-2px;font-weight:700}
.ccm .local{outline:2px dashed #d9480f;outline-offset:-2px}
.ccm .key{padding:.15em .5em}
.ccm .changed{color:#e8590c}.ccm .changed .quiet{opacity:1}
.ccm .quiet{opacity:.65;font-weight:400}
.ccm .status{padding:.1em .6em;border-radius:1em;font-weight:600;background:#f0803c44}
.ccm .optimal{background:#2f9e4444}.ccm .infeasible,.ccm .error{background:#e0313144}
.ccm table.tags th{vertical-align:middle}.ccm .spans{line-height:2.3}
.ccm .span{padding:.25em .4em;border-radius:4px;-webkit-box-decoration-break:clone;
box-decoration-break:clone}
.ccm .span small{margin-left:.5em;font-weight:700;font-size:.72em}
.ccm svg text{fill:currentColor;font:13px ui-monospace,Menlo,Consolas,monospace;text-anchor:middle}
.ccm svg .arc{fill:none;stroke:currentColor;stroke-width:1.3}.ccm svg .tip{fill:currentColor}
.ccm svg .rejected{color:#d9480f}.ccm svg .rejected .arc{stroke-dasharray:4 3}
.ccm .keyword{color:#9c4dcc;font-weight:600}.ccm .literal{color:#2b8a3e}
.ccm .comment{opacity:.6;font-style:italic}.ccm .function{color:#1c7ed6}
.ccm .number{opacity:.5;user-select:none}
"""
_PAGE_STYLE = """
:root{color-scheme:light dark}
body{max-width:70em;margin:2em auto;padding:0 1em;font-family:system-ui,sans-serif}
.ccm section{margin:1.5em 0;border-top:1px solid #8886}.ccm summary{cursor:pointer}
"""


class Html(str):
    """Text that is markup already."""


def join(*parts: object) -> Html:
    """The parts in a row. Lists and generators are opened, and None is left out."""
    return Html("".join(map(_markup, parts)))


def _markup(part: object) -> str:
    if part is None or isinstance(part, Html):
        return part or ""
    if isinstance(part, Iterable) and not isinstance(part, str):
        return join(*part)
    # A lone surrogate, which JSON allows, could not be written to a file.
    return escape(str(part)).encode(errors="backslashreplace").decode()


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. `class_` stands for `class`."""
    pairs = "".join(
        f' {key.rstrip("_")}="{_markup(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{pairs}>{join(*children)}</{name}>")


def table(header: Iterable[object], rows: Iterable[object], kind: str | None = None) -> Html:
    """A table that scrolls if it is wide. Each row is its cells' markup."""
    titles = [tag("th", title) for title in header]
    head = tag("thead", tag("tr", titles)) if titles else None
    body = tag("tbody", (tag("tr", row) for row in rows))
    return tag("div", tag("table", head, body, class_=kind), class_="scroll")


def cells(*contents: object) -> Html:
    """One cell for each."""
    return join(tag("td", content) for content in contents)


def fragment(*children: object) -> Html:
    """A piece for a notebook, with its styles. The classes keep MathJax off users' dollar signs."""
    classes = "ccm tex2jax_ignore mathjax_ignore"
    return tag("div", tag("style", Html(_STYLE)), *children, class_=classes)


def page(title: str, *children: object) -> str:
    """A whole document that loads nothing and runs nothing."""
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    )
    head = tag("head", head, tag("title", title), tag("style", Html(_PAGE_STYLE)))
    body = tag("body", tag("h1", title), fragment(*children))
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"
