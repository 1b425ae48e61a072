"""What a text means, by parsers that other people wrote. Layout leaves no trace in their answers."""

import orgparse
import yaml
from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark").enable("table")


def markdown(text):
    """The blocks in order, with their nesting and words."""
    return [
        (token.type, token.tag, token.level, token.attrs.get("start"), token.content.split())
        for token in MARKDOWN.parse(text)
        if token.nesting >= 0
    ]


def links(text):
    """Each paragraph's words and the targets of its references. A footnote of one word reads as a link."""
    return [
        [
            child.attrs.get("href") or (child.content[:1] != "^" and child.content.split())
            for child in token.children
        ]
        for token in MARKDOWN.parse(text)
        if token.type == "inline"
    ]


def org(text):
    return [
        (
            node.level,
            node.todo,
            node.heading,
            node.deadline.start,
            node.scheduled.start,
            node.properties,
            node.body.split(),
        )
        for node in orgparse.loads(text.replace("\r\n", "\n"))[1:]
    ]


def front_matter(text):
    """The keys with their values, and the text below. None if a key repeats or the YAML does not parse."""
    _, header, body = text.replace("\r\n", "\n").split("---\n", 2)
    try:
        keys = [key.value for key, _ in yaml.compose(header).value]
        return (yaml.safe_load(header), body) if len(set(keys)) == len(keys) else None
    except yaml.YAMLError:
        return None
