"""Random edits of code and data on three devices. Parsers that we did not write judge the merges."""

# ruff: noqa: E501

import ast
import csv
import io
import json
import os
import random
import re
import tomllib
from xml.etree import ElementTree

import pytest
import yaml

from tests.crdt.format.notes.devices import Device, meet

ROUNDS = int(os.environ.get("RAMET_TEXT_ROUNDS", "40"))


class NoRepeatedKeys(yaml.SafeLoader):
    def construct_mapping(self, node, deep=False):
        mapping = super().construct_mapping(node, deep)
        if len(mapping) != len(node.value):
            raise ValueError("a key is repeated")
        return mapping


def parse_csv(text):
    if len({len(row) for row in csv.reader(io.StringIO(text), strict=True) if row}) != 1:
        raise ValueError("rows differ in width")


def parse_json(text):
    def members(pairs):
        if len(dict(pairs)) != len(pairs):
            raise ValueError("a key is repeated")

    json.loads(text, object_pairs_hook=members)


# For each name: its parser, its first text, and pieces to put in. K stands for one of a few keys.
KINDS = {
    "x.py": (
        ast.parse,
        'import a\n@d\ndef f(x):\n    """Doc\n    more"""\n    if x:\n        a = 1\n        b = 2\n    try:\n'
        "        c = g(\n            1,\n            2\n        )\n    except E:\n        pass\n    except F:\n        d\ne = 1\n",
        ["K = 1", "if K:\n    K", "else:\n    K", "@K", "K=1,", "K,", "def K():\n    pass", "finally:\n    K", "# K"],
    ),
    "x.yaml": (
        lambda text: yaml.load(text, NoRepeatedKeys),
        "a: &x 1\nb:\n  c: 1\n  d:\n    - e\n    - f: 1\n      g: 2\nh: |\n  one\n  two\ni: [\n  1,\n  2\n ]\nj:\n- k\nl:\n",
        ["K: 1", "- K", "K:\n  K: 1", "K: *x", "K:", "- K: 1\n  m: 2", "K", "K,", "K: |\n  text", "# K"],
    ),
    "x.toml": (
        tomllib.loads,
        'a = 1\nb = [\n  1,\n  2\n]\n[t]\nc = """\none\n"""\nd = 1\n[[u]]\ne = 1\n[[u]]\ne = 2\n[v.w]\nf = 1\n',
        ["K = 1", "[K]", "[[K]]", "K.K = 1", "[K.K]", "3,", "[t.K]", "K = {x = 1}", '"K" = 2'],
    ),
    "x.svg": (
        ElementTree.fromstring,
        '<svg\n  xmlns:n="u"\n  a="1">\n  <g>\n    <p\n      b="1"\n    />\n    <q/>\n  </g>\n  <!--\n  note\n  -->\n</svg>\n',
        ['K="1"', "<K/>", "<K>\n</K>", "<n:K/>", "K", "<!-- K -->", "</g>\n<g>"],
    ),
    "x.csv": (parse_csv, 'a,b\n1,2\n3,"one\ntwo\nthree"\n4,5\n6,7\n', ["K,1", 'K,"x\ny"', "K", 'K"\nK,"']),
    "x.geojson": (
        parse_json,
        '{\n  "a": 1,\n  "b": [\n    1,\n    2\n  ],\n  "c": {\n    "d": 1\n  },\n  "e": {\n  }\n}\n',
        ['"K": 1,', '"K": 2', "3,", "4", '"K": {\n},'],
    ),
}  # fmt: skip


def parses(parser, text):
    try:
        parser(text)
    except (ValueError, SyntaxError, csv.Error, yaml.YAMLError):
        return False
    return True


def mutated(rng, text, pieces):
    lines = text.split("\n")
    for _ in range(rng.randint(1, 3)):
        at, kind = rng.randrange(len(lines)), rng.random()
        span = slice(at, at + rng.randint(1, 3))
        if kind < 0.5:
            piece = re.sub("K", lambda _: rng.choice("pqr"), rng.choice(pieces))
            indent = rng.choice(["", "  ", "    ", re.match(" *", lines[at])[0]])
            lines[at : at + (kind < 0.1)] = [indent + line for line in piece.split("\n")]
        elif kind < 0.75 and len(lines) > 4:
            del lines[span]
        elif kind < 0.85:
            lines[span] = ["  " + line for line in lines[span]]
        else:
            lines[at] = lines[at][:-1] if lines[at].endswith(",") else lines[at] + ","
    return "\n".join(lines)


def three(rng, name, text):
    devices = [Device(each, ahead=rng.randrange(-99, 99)) for each in "abc"]
    devices[0].write(name, text)
    meet(*devices)
    return devices


@pytest.mark.parametrize("name", KINDS)
def test_what_parsed_on_every_side_parses_after_the_merge(name):
    parser, base, pieces = KINDS[name]
    merged = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        devices, texts = three(rng, name, base), []
        for device in devices[: rng.choice([2, 3])]:
            while not parses(parser, text := mutated(rng, base, pieces)):
                pass
            device.write(name, text)
            texts.append(text)
        files = meet(*devices)
        result = files.pop(name)
        assert parses(parser, result), (seed, texts, result)
        assert set(files.values()) <= set(texts)
        merged += result not in texts
    assert merged > ROUNDS / 4


@pytest.mark.parametrize("name", ["rows.csv", "list.json"])
def test_no_row_is_lost_or_doubled_however_devices_meet(name):
    read, write = (json.loads, json.dumps) if name.endswith("json") else (str.split, "\n".join)
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        devices, added, deleted = three(rng, name, write(["head", "tail"])), set(), set()
        for step in range(25):
            device, kind = rng.choice(devices), rng.random()
            rows = read(device.files()[name])
            if kind < 0.4:
                device.pull(rng.choice(devices))
                continue
            if kind < 0.5 and len(rows) > 2:
                deleted.add(rows.pop(rng.randrange(1, len(rows) - 1)))
            else:
                rows.insert(rng.randrange(1, len(rows)), f"row{step}")
                added.add(f"row{step}")
            device.write(name, write(rows))
        files = meet(*devices)
        rows = read(files[name])
        assert len(rows) == len(set(rows)), seed
        assert added - deleted <= {row for text in files.values() for row in read(text)}, seed
        if len(files) == 1:
            assert set(rows[1:-1]) == added - deleted, seed


@pytest.mark.parametrize("ending", ["py", "yaml", "toml", "svg", "csv", "jsonc", "edn", "bib", "css", "ini"])
def test_any_text_merges_or_is_recovered(ending):
    signs = [*"\n\n\n\n \t\r\"'\\#;:,.=-|&*@<>/()[]{}a", '"""', "<!--", "/*", "#_", "else", "\udcff"]
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        base = rng.choices(signs, k=rng.randrange(60))
        devices, texts = (
            three(rng, name := f"x.{ending}", "".join(base).encode(errors="surrogateescape")),
            set(),
        )
        for device in devices:
            at = rng.randrange(len(base) + 1)
            texts.add(text := "".join(base[:at] + rng.choices(signs, k=2) + base[at + rng.randrange(9) :]))
            device.write(name, text.encode(errors="surrogateescape"))
        files = meet(*devices)
        assert {text for path, text in files.items() if path != name} <= texts
