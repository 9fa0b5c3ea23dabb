"""XML, read so that a file can neither pull in another nor grow beyond its own size."""

from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from streamadj.errors import StreamadjError


def read_xml(path: Path) -> Element:
    """The root element. Tags lose their namespace's prefix, and ``xml:id`` keeps its own.

    TheyWorkForYou declares entities as names for single characters, such as ``&mdash;``, so those are allowed. Any
    other declaration is refused before it can be used, and no DTD is ever opened.
    """

    def refuse(name: str, *_: object) -> NoReturn:
        raise StreamadjError(
            f"{path}, line {parser.CurrentLineNumber}: the entity {name[:40]!r} is refused; "
            "an entity may only name one character, and must be declared in the file"
        )

    def declare(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if is_parameter or value is None or len(value) > 1:
            refuse(name)

    tree = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.specified_attributes = True  # A DTD's default would be copied into every element.
    parser.StartElementHandler = lambda tag, attributes: tree.start(tag.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda tag: tree.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = tree.data
    parser.EntityDeclHandler = declare
    parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(path.read_bytes(), True)
    except StreamadjError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for an encoding that it lacks.
        raise StreamadjError(f"{path} cannot be read as XML: {error}") from None
    return tree.close()


def words_of(element: Element) -> str:
    """An element's text on one line."""
    return " ".join("".join(element.itertext()).split())


def required(element: Element, attribute: str, path: Path) -> str:
    if not (value := element.get(attribute, "").strip()):
        raise StreamadjError(f"{path}: a <{element.tag}> has no {attribute}")
    return value
