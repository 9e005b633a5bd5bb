"""Changes that keep a document well-formed, and so reach the code behind the parser."""

import copy
import json

import yaml

ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 10**30, 1e300, [], {}, [[]], [None], [{}], {"": None}, {"a": {"b": 1}}),
    *("", " ", "\n", "\0", "\ud83d", "end", "continue", "a b", "a/b", "1a", "²", "日本語", "x" * 300, "class", "steps"),
    *("${", "${x}", "${steps}", "${steps[0][1]}", "${secrets.KEY}", "${initial_input[1]}", "a ${item.x} b", "${[]}"),
    *(
        "{{",
        "={{ $json }}",
        "={{ }}",
        "=",
        "{{#a.b#}}",
        "{{#.#}}",
        "'",
        '"""',
        "\\",
        "*/",
        "`",
        "\u2028",
        "-1",
        "1e999",
    ),
]


def places_in(document):
    """Each list or map, with each of its keys."""
    pending, places = [document], []
    while pending:
        holder = pending.pop()
        if isinstance(holder, dict | list):
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            places += [(holder, key) for key in keys]
            pending += [holder[key] for key in keys]
    return places


def mutated(document, donor, chance):
    """A copy of `document` with a few parts removed, replaced, or grafted from itself or from `donor`."""
    root = [copy.deepcopy(document)]
    for _ in range(chance.randint(1, 3)):
        places = places_in(root[0]) or [(root, 0)]
        holder, key = chance.choice(places)
        source, name = chance.choice(chance.choice([places, places_in([donor])]))
        graft = copy.deepcopy(source[name])
        match chance.randrange(7):
            case 0 if holder is not root:
                del holder[key]
            case 1 | 2:
                holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
            case 3 if isinstance(holder, dict):
                holder[name if isinstance(name, str) else "0"] = graft
            case 3:
                holder.insert(key, graft)
            case 4 if isinstance(holder[key], str):
                other, cut = str(chance.choice([graft, *ODD_VALUES]))[:200], chance.randint(0, len(holder[key]))
                holder[key] = holder[key][:cut] + other + holder[key][cut + chance.randrange(3) :]
            case 5 if namesakes := [each[key] for each, its in places + places_in(donor) if its == key]:
                holder[key] = copy.deepcopy(chance.choice(namesakes))
            case _:
                holder[key] = graft
    return root[0]


def written(document, format):
    if format == "json":
        return json.dumps(document, indent=1).encode()
    try:
        return yaml.dump(document, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False, encoding="utf-8")
    except UnicodeError:
        return written(document, "json")
