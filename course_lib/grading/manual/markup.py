"""Markdown, formulas and code as HTML that needs no script, and in which any HTML stays text."""

import base64
import html
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from course_lib.grading.intake.cell_outputs import IMAGES
from course_lib.grading.result import Part

LONGEST = 30_000  # characters; longer text is shown as it was typed
ENVIRONMENT = re.compile(
    r"\\(begin|end)\{(align|aligned|alignat|flalign|eqnarray|split|gather|gathered|multline|equation)"
    r"\*?\}(?:(?<=alignat\})\{\d\})?"
)
NUMBERING = re.compile(r"\\(nonumber|notag|label\{[^}]*\})")
# The picture itself is a part of its own, which follows the text.
PASTED_IMAGE = re.compile(
    r"""!\[[^]]*\]\((attachment:[^\n]*?|pasted)\)|<img [^>]*src=["']?(attachment:|pasted)[^>]*>"""
)
ATTRIBUTES = (
    "display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent",
    "linethickness", "columnalign", "width", "minsize", "maxsize", "movablelimits",
)  # fmt: skip


def as_mathml(element: Element) -> str:
    """Write safe MathML. The converter's own writer passes on any HTML in `\\text` or `\\href`."""
    tag = element.tag if re.fullmatch(r"m(?!action|glyph)[a-z]+", element.tag) else "mrow"
    kept = (f' {k}="{html.escape(v)}"' for k, v in element.attrib.items() if k in ATTRIBUTES)
    text = html.escape(html.unescape(element.text or ""))
    return f"<{tag}{''.join(kept)}>{text}{''.join(map(as_mathml, element))}</{tag}>"


def with_arrays(latex: str) -> str:
    """Rewrite `aligned`, `align` and their like as arrays, which the converter can lay out."""

    def replacement(found: re.Match[str]) -> str:
        if found[2] == "equation":
            return ""
        columns = "c" if found[2].startswith(("gather", "multline")) else "rl" * 4
        return rf"\begin{{array}}{{{columns}}}" if found[1] == "begin" else r"\end{array}"

    return ENVIRONMENT.sub(replacement, NUMBERING.sub("", latex))


def formula(latex: str, options: dict[str, Any]) -> str:
    try:
        display = "block" if options["display_mode"] else "inline"
        return as_mathml(convert_to_element(with_arrays(latex), display=display))
    except Exception:  # the converter has a dozen exceptions, and no base class for them
        return f"<code>{html.escape(latex)}</code>"


@lru_cache(500)  # many students write the same
def python(source: str, *_: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)))


def python_style() -> Markup:
    return Markup("\n".join(HtmlFormatter().get_token_style_defs("pre")))


@cache
def parser() -> MarkdownIt:
    markdown = MarkdownIt("js-default", {"highlight": lambda *block: str(python(*block))})
    markdown.use(dollarmath_plugin, allow_labels=False, double_inline=True, renderer=formula)
    markdown.use(amsmath_plugin, renderer=lambda latex: formula(latex, {"display_mode": True}))
    return markdown.disable(["image", "reference"])


def markdown(text: str, *, links: bool = False) -> Markup:
    """Render Markdown and its formulas. Without `links`, a link is shown as it was typed."""
    if len(text) > LONGEST:
        return Markup('<p class="quoted">{}</p>').format(text)
    tokens = parser().parse(PASTED_IMAGE.sub("", text))
    for line in (token for token in tokens if token.children):
        address = ""
        for token in line.children or []:
            if token.type == "link_open":
                address = str(token.attrs["href"])
            if token.type in ("link_open", "link_close") and not (links and "://" in address):
                shown = f" ({address})" if token.type == "link_close" and not links else ""
                token.type, token.content = "text", shown
    return Markup(parser().renderer.render(tokens, parser().options, {}))


@cache
def comment_parser() -> MarkdownIt:
    return (
        MarkdownIt("zero")
        .enable("backticks")
        .use(
            dollarmath_plugin,
            allow_labels=False,
            allow_space=False,  # so that "$5 or $6" stays text
            allow_digits=False,
            double_inline=True,
            renderer=formula,
        )
    )


def comment(text: str) -> Markup:
    """Render a marker's comment: its formulas and its `code`, and all the rest as it was typed."""
    return Markup(comment_parser().renderInline(text))


def as_html(parts: Iterable[Part]) -> Markup:
    return Markup("").join(map(part_as_html, parts))


def part_as_html(part: Part) -> Markup:
    if part.kind == "markdown":
        return Markup("<blockquote>{}</blockquote>").format(markdown(part.content))
    if part.kind == "code":
        return Markup("<pre>{}</pre>").format(python(part.content[:LONGEST]))
    if part.kind not in IMAGES:
        return Markup('<pre class="output">{}</pre>').format(part.content)
    # As an image, an SVG runs no script and loads nothing.
    data = base64.b64encode(part.content.encode()).decode() if "svg" in part.kind else part.content
    figure = Markup('<img alt="The student&#39;s figure" src="data:{};base64,{}">')
    return figure.format(part.kind, "".join(data.split()))
