"""Writes the reference from the docstrings: python docs/reference/build.py"""

import inspect
import re
import textwrap
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import nexting as nx
from nexting import tasks

FOLDER = Path(__file__).parent
PAGES = {  # each page's title, and the packages whose names it holds
    "models": ("Ready-made models", ["models"]),
    "learners": ("Learners", ["learners", "compiler"]),
    "rules": ("Rules", ["rules"]),
    "features": ("Features", ["features"]),
    "networks": ("Networks", ["approximators"]),
    "control": ("Agents", ["control"]),
    "experiments": ("Experiments", ["experiments"]),
    "tasks": ("Tasks", ["tasks"]),
    "state": ("State and errors", ["state", "errors"]),
}
PUBLIC = {f"nx.{name}": getattr(nx, name) for name in sorted(nx.__all__, key=str.lower)}
PUBLIC |= {f"nexting.tasks.{name}": getattr(tasks, name) for name in tasks.__all__}
INTERNAL = """
    allocate answers behavior_dynamics blocks build check_shapes compiled dimensions groups
    initial_signs is_compiled make_room_for outcomes places_in prepare refuse run_table
    scale_generator scored scored_together seeded under zeroed
""".split()  # noqa: SIM905 (members that only the library's other parts call)
NOTICE = "<!-- Written by build.py from the docstrings. Edit those, and run it again. -->"


def parameters(value):
    if isinstance(value, type) and not inspect.isfunction(value.__init__):
        fields = getattr(value, "_fields", ())
        return [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in fields]
    found = inspect.signature(value.__init__ if isinstance(value, type) else value).parameters
    return [p.replace(annotation=p.empty) for p in found.values() if p.name not in ("self", "cls")]


def call(name, value):
    return name + str(inspect.Signature(parameters(value))).replace("<factory>", "...")


def arguments(doc):
    """The entries under "Args:", as pairs of names and their meaning."""
    section = re.search(r"^Args:\n((?: .*\n?)*)", doc, re.M)
    entries = re.findall(
        r"^    (\w[\w, ]*): (.*(?:\n {5}.*)*)", section[1] if section else "", re.M
    )
    return [(names.split(", "), meaning) for names, meaning in entries]


def cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def paragraph(text):
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    if text.startswith("Args:"):
        rows = [(", ".join(f"`{n}`" for n in names), cell(said)) for names, said in arguments(text)]
        return table(["Parameter", "Meaning"], rows)
    return text


def members(cls):
    """Each documented method and property for users, by name."""
    for name in dir(cls) if isinstance(cls, type) and not issubclass(cls, nx.Rule) else ():
        found = [vars(base)[name] for base in cls.__mro__ if name in vars(base)]
        kinds = property, cached_property, classmethod, staticmethod
        if name.startswith("_") or not (
            inspect.isfunction(found[0]) or isinstance(found[0], kinds)
        ):
            continue
        doc = next((each.__doc__ for each in found if each.__doc__), None)
        if doc and name not in INTERNAL and not hasattr(found[0], "is_inline"):
            is_called = not isinstance(found[0], property | cached_property)
            yield name, call(name, getattr(cls, name)) if is_called else name, cell(doc)


def entry(name, value, shown):
    """`shown` has the entry that first showed each member, so that the others can refer to it."""
    signature = textwrap.fill(call(name, value), 100, subsequent_indent="    ")
    parts = [f"## {value.__name__}", f"```text\n{signature}\n```"]
    parts += map(paragraph, inspect.cleandoc(value.__doc__).split("\n\n"))
    rows, elsewhere = [], defaultdict(list)
    for short, *described in members(value):
        if (first := shown.setdefault(tuple(described), value.__name__)) == value.__name__:
            rows.append((f"`{described[0]}`", described[1]))
        else:
            elsewhere[first].append(f"`{short}`")
    if rows:
        parts.append(table(["Member", "Meaning"], rows))
    parts += [f"As in [{c}](#{c.lower()}): {', '.join(names)}." for c, names in elsewhere.items()]
    return "\n\n".join(parts)


def pages():
    """The text of each file."""
    page_of = {package: page for page, (_, packages) in PAGES.items() for package in packages}
    texts = {page: [f"# {title}", NOTICE] for page, (title, _) in PAGES.items()}
    links, shown = defaultdict(list), defaultdict(dict)
    for name, value in PUBLIC.items():
        page = page_of[value.__module__.split(".")[1]]
        texts[page].append(entry(name, value, shown[page]))
        links[page].append(f"[{value.__name__}]({page}.md#{value.__name__.lower()})")
    rows = [(f"[{title}]({page}.md)", ", ".join(links[page])) for page, (title, _) in PAGES.items()]
    about = (
        "Every public name. The examples assume `import nexting as nx` and `import numpy as np`."
    )
    texts["README"] = ["# Reference", NOTICE, about, table(["Page", "Names"], rows)]
    return {FOLDER / f"{page}.md": "\n\n".join(parts) + "\n" for page, parts in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
