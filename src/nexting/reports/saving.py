"""Figures as files. In PDF and SVG, text stays text, and its TrueType font is embedded."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text

from nexting.state import replace_file

# Publishers refuse Type 3 fonts, which are Matplotlib's default. With a fixed salt and no date,
# the same figure gives the same file.
SETTINGS: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "nexting"}
OPTIONS: dict[str, Any] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}


def rendered(figure: Figure, suffix: str, dpi: int = 300) -> bytes:
    """The content of a file in that format."""
    file = BytesIO()
    with rc_context(SETTINGS):
        figure.savefig(file, format=suffix, dpi=dpi, facecolor="white", **OPTIONS.get(suffix, {}))
    if suffix != "svg":
        return file.getvalue()
    return file.getvalue().replace(b"</style>", _font_faces(figure).encode() + b"</style>", 1)


def save_as(figure: Figure, stem: Path, suffixes: Sequence[str]) -> None:
    """Write STEM.png and so on. The figure is laid out once for all, and keeps that layout."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    for suffix in suffixes:
        replace_file(Path(f"{stem}.{suffix}"), [rendered(figure, suffix)])


def _font_faces(figure: Figure) -> str:
    """CSS that holds each font, cut down to the characters that are set in it."""
    from fontTools import subset

    characters: dict[tuple[str, str, Any, str], set[str]] = {}
    for text in figure.findobj(Text):
        if content := text.get_text():
            font = text.get_fontproperties()
            face = findfont(font), font.get_name(), font.get_weight(), font.get_style()
            characters.setdefault(face, set()).update(content)
    rules = []
    for (path, family, weight, style), used in characters.items():
        options = subset.Options(layout_features=["kern"], hinting=False, font_number=0)
        options.drop_tables += ["FFTM", "MATH"]
        subsetter, file = subset.Subsetter(options), BytesIO()
        subsetter.populate(text="".join(used))
        with subset.load_font(str(path), options, dontLoadGlyphNames=True) as font_file:
            subsetter.subset(font_file)
            subset.save_font(font_file, file, options)
        source = f"url(data:font/ttf;base64,{b64encode(file.getvalue()).decode()})"
        rules.append(
            f"@font-face{{font-family: '{family}'; font-weight: {weight}; font-style: {style}; "
            f"src: {source}}}"
        )
    return "".join(rules)
