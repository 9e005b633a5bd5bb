"""The value of an expression, and the text of a template, for given names."""

from support.one_step import outputs_of
from tejun.language import Position, Source, evaluate, parse_text, resolve


def text_of(text, **names):
    return resolve(parse_text(text, Position(Source("test"))), lambda each: evaluate(each, names.__getitem__))


def value_of(expression, **names):
    return text_of("${" + expression + "}", **names)


def rendered(template, **args):
    return outputs_of("template", template=template, args=args)["text"]
