"""DynamoDB's expressions, each compiled once. Items and values are typed, as in `{"N": "7"}`."""

import functools
import operator
import re

_TOKEN = re.compile(r":?\w+|<>|<=|>=|\S")
_NAME = re.compile(r"[A-Za-z]\w*")
_COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub}


class BadRequest(Exception):
    """DynamoDB would refuse this, or the table in memory cannot do it. No handler takes it for a throttle."""


def plain(typed):
    ((kind, value),) = typed.items()
    return int(value) if kind == "N" else value


@functools.cache
def condition(text):
    """A function of an item and the request's values, which says whether the condition holds."""
    parser = _Parser(text)
    return parser.whole(parser.disjunction)


@functools.cache
def update(text):
    """For each attribute, a function of the item and the values. It gives the new value, or None."""
    parser = _Parser(text)
    return parser.whole(parser.changes)


@functools.cache
def key_condition(text):
    """For each key attribute, its comparison and the placeholders that it is compared with."""
    parser = _Parser(text)
    return parser.whole(parser.key_comparisons)


@functools.cache
def projection(text):
    parser = _Parser(text)
    return parser.whole(lambda: parser.separated(",", parser.name))


class _Parser:
    def __init__(self, text):
        self._text = text
        self._tokens = _TOKEN.findall(text)

    def whole(self, parse):
        parsed = parse()
        self._require(not self._tokens)
        return parsed

    def separated(self, separator, parse):
        parts = [parse()]
        while self._skip(separator):
            parts.append(parse())
        return parts

    def name(self):
        token = self._next()
        self._require(_NAME.fullmatch(token))
        return token

    # Conditions

    def disjunction(self):
        return functools.reduce(_either, self.separated("OR", self._conjunction))

    def _conjunction(self):
        return functools.reduce(_both, self.separated("AND", self._clause))

    def _clause(self):
        if self._skip("NOT"):
            return _negated(self._clause())
        if self._skip("("):
            inner = self.disjunction()
            self._expect(")")
            return inner
        if self._skip("attribute_exists"):
            return _exists(*self._arguments(self.name))
        if self._skip("attribute_not_exists"):
            return _negated(_exists(*self._arguments(self.name)))
        if self._skip("begins_with"):
            return _compared(_begins_with, *self._arguments(self._operand, self._operand))
        return self._comparison()

    def _comparison(self):
        left = self._operand()
        if self._skip("BETWEEN"):
            low, _, high = self._operand(), self._expect("AND"), self._operand()
            return _both(_compared(operator.ge, left, low), _compared(operator.le, left, high))
        if self._skip("<>"):  # which holds for an absent attribute too
            return _negated(_compared(operator.eq, left, self._operand()))
        return _compared(_COMPARISONS[self._sign()], left, self._operand())

    def _operand(self):
        if self._tokens and self._tokens[0].startswith(":"):
            placeholder = self._placeholder()
            return lambda item, values: values[placeholder]
        name = self.name()
        return lambda item, values: item.get(name)

    # Key conditions

    def key_comparisons(self):
        return self._by_attribute(self.separated("AND", self._key_comparison))

    def _key_comparison(self):
        if self._skip("begins_with"):
            name, prefix = self._arguments(self.name, self._placeholder)
            return name, ("begins_with", prefix)
        name = self.name()
        if self._skip("BETWEEN"):
            low, _, high = self._placeholder(), self._expect("AND"), self._placeholder()
            return name, ("BETWEEN", low, high)
        return name, (self._sign(), self._placeholder())

    # Updates

    def changes(self):
        sections, changes = {"SET": self._setting, "REMOVE": self._removal}, []
        while self._tokens:
            section = sections.pop(self._next().upper(), None)
            self._require(section)
            changes += self.separated(",", section)
        return self._by_attribute(changes)

    def _removal(self):
        return self.name(), lambda item, values: None

    def _setting(self):
        name, _, left = self.name(), self._expect("="), self._term()
        for sign, calculate in _ARITHMETIC.items():
            if self._skip(sign):
                return name, _calculated(calculate, left, self._term())
        return name, left

    def _term(self):
        if self._skip("if_not_exists"):
            name, default = self._arguments(self.name, self._term)
            return lambda item, values: item.get(name) or default(item, values)
        operand, text = self._operand(), self._text
        return lambda item, values: operand(item, values) or _refuse(f"{text!r} reads an absent attribute")

    # Tokens

    def _arguments(self, first, *others):
        self._expect("(")
        arguments = [first()]
        for parse in others:
            self._expect(",")
            arguments.append(parse())
        self._expect(")")
        return arguments

    def _by_attribute(self, pairs):
        self._require(len(dict(pairs)) == len(pairs) > 0)
        return dict(pairs)

    def _placeholder(self):
        token = self._next()
        self._require(token.startswith(":"))
        return token

    def _sign(self):
        token = self._next()
        self._require(token in _COMPARISONS)
        return token

    def _next(self):
        self._require(self._tokens)
        return self._tokens.pop(0)

    def _skip(self, word):
        """Takes the next token if it is this word. A keyword may be in either case."""
        return bool(self._tokens) and word in (self._tokens[0], self._tokens[0].upper()) and self._next()

    def _expect(self, word):
        self._require(self._skip(word))

    def _require(self, understood):
        if not understood:
            _refuse(f"cannot evaluate {self._text!r}")


def _refuse(cause):
    raise BadRequest(cause)


def _either(first, second):
    return lambda item, values: first(item, values) or second(item, values)


def _both(first, second):
    return lambda item, values: first(item, values) and second(item, values)


def _negated(clause):
    return lambda item, values: not clause(item, values)


def _exists(name):
    return lambda item, values: name in item


def _begins_with(value, prefix):
    return value.startswith(prefix)


def _compared(compare, left, right):
    def holds(item, values):
        one, other = left(item, values), right(item, values)
        comparable = one is not None and other is not None and one.keys() == other.keys()
        return comparable and compare(plain(one), plain(other))

    return holds


def _calculated(calculate, left, right):
    return lambda item, values: {
        "N": str(calculate(int(left(item, values)["N"]), int(right(item, values)["N"])))
    }
