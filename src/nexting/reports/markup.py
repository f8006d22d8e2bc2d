"""Elements of a page. Text is only ever a node's content, so no text can become markup."""

from xml.etree.ElementTree import Element


def tag(name: str, /, *content: Element | str, **attributes: str | float) -> Element:
    """An element with children or text. `class_` and `aria_label` give `class`, `aria-label`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), _attribute(value))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + plain(part)
        else:
            element.text = (element.text or "") + plain(part)
    return element


def _attribute(value: str | float) -> str:
    # HTML leaves < bare in an attribute. That is safe, but tools that scan for tags are misled.
    return plain(value).replace("<", "‹") if isinstance(value, str) else f"{round(value, 1):g}"


def plain(text: object) -> str:
    """One line of text, with control characters spelled out as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def percent(share: float) -> str:
    return f"{share:.1%}" if share == share else "–"


def number(value: float | None) -> str:
    """Four significant digits, or a whole number in full."""
    if value is None or value != value:
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
