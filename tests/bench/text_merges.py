"""The processor time of a save and a merge of code or data. Run `python -m tests.bench.text_merges`."""

import json
import time
from itertools import count

from tests.crdt.format.notes.devices import Device

SHAPES = {
    "rows.csv": "{n},bread,3\n",
    "quoted.csv": '"{n}","a\nb"\n',
    "paper.tex": "Sentence {n} of the paper, which has a usual length for a line.\n",
    "refs.bib": "@book{{k{n},\n  title = {{A title of some length}},\n  year = {{2020}}\n}}\n",
    "code.py": 'def f{n}(x):\n    return g(x, "text")\n',
    "data.yaml": "k{n}:\n  - a: 1\n    b: text\n",
    "data.toml": '[t{n}]\na = "text"\n',
    "data.edn": '{{:a {n} :b "text"}}\n',
    "style.css": ".c{n} {{\n  color: red;\n}}\n",
    "image.svg": '<g id="g{n}">\n</g>\n',
    "short lines": "{n}\n",
    "equal lines": "x\n",
    "quotes.py": '"\\',
    "brackets.edn": "[",
    "tags.svg": '<a "',
    "comments.css": "/*",
    "dashes.yaml": "- ",
    "spaces.yaml": " ",
    "keys.toml": "a.",
    "armour": "-----BEGIN ",
    "at signs.bib": "@a{{ \n",
    "list.json": '{{"path":"note {n}","tags":["a"]}},\n',
    "numbers.json": "1,",
}


def text_of(name, shape, size):
    pieces, length = [], 0
    for number in count():
        pieces.append(shape.format(n=number))
        if (length := length + len(pieces[-1])) > size:
            break
    text = "".join(pieces)
    return (
        f'{{"a": "TOP",\n"all": [{text}{json.dumps("x")}],\n"z": "END"}}'
        if name.endswith(".json")
        else f"# TOP\n{text}\n# END\n"
    )


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(name, text):
    a, b = Device("a"), Device("b")
    a.write(name, text)
    b.pull(a)
    b.write(name, text.replace("END", "end"))
    save = seconds(lambda: a.write(name, text.replace("TOP", "top")))
    a.pull(b)
    merge = seconds(lambda: a.state.file_count)
    return f"{save * 1000:4.0f} {merge * 1000:4.0f} {'merged' if a.state.file_count == 1 else 'apart':6}"


if __name__ == "__main__":
    sizes = (8, 32, 64, 128, 250, 1000)
    measure("warm.py", text_of("", "x\n", 9))
    print(f"{'ms: save, merge':16}", *(f"{size:>12} KiB" for size in sizes))
    for name, shape in SHAPES.items():
        print(f"{name:16}", *(measure(name, text_of(name, shape, size << 10)) for size in sizes), flush=True)
