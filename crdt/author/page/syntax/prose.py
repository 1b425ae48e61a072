"""The values in prose that must never be blended: dates, times, amounts, phone numbers and tuples."""

import re
from collections.abc import Iterator
from functools import cache

_MONTH = (
    rb"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    rb"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_WEEKDAY = rb"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs?)?|Fri|Sat(?:ur)?|Sun)(?:day)?\b"
_UNIT = "(?:年|月|日|時|时|点|分|秒|년|월|일)".encode()
_ANY_LANGUAGE = rb"\d\d?\.? (?:de )?[a-z\x80-\xe1\xe3-\xef]{3,16}\.? (?:de )?(?:19|20)\d\d\b"
_OTHER_MONTHS = (
    "januar februar märz mai juni juli oktober dezember januari februari maart mei augustus augusti mars maj"
    " janvier février avril juin juillet août septembre octobre novembre décembre"
    " enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
    " gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre"
    " janeiro fevereiro março maio junho julho setembro outubro novembro dezembro"
    " января февраля марта апреля мая июня июля августа сентября октября ноября декабря"
)
_DAY_AND_MONTH = rb"\d\d?(?:\.|er)? (?:de )?(?:%b)(?![a-z])" % _OTHER_MONTHS.replace(" ", "|").encode()
_ANY_DATE = b"%b|%b" % (_ANY_LANGUAGE, _DAY_AND_MONTH)
_PART = rb"(?:%b|\d+(?:st|nd|rd|th|[TZ]| ?[ap]\.?m\b|%b)?|%b|%b|UTC|GMT)" % (
    _ANY_DATE,
    _UNIT,
    _MONTH,
    _WEEKDAY,
)
_PARTS = rb"(?<![a-z])%b(?:(?:[-+./:]|[.,]? (?:at |of |the |- )?)?+%b)*+" % (_PART, _PART)
_NUMBER = rb"[-+]?\d++(?:\.\d++)?"
_TUPLE = rb"[\[(] ?%b(?:,? %b|,%b)++ ?[\])]|[-+]?\d++\.\d++, ?[-+]?\d++\.\d++" % (_NUMBER, _NUMBER, _NUMBER)
_SIGNS = [re.escape(sign.encode()) for sign in "$€£¥₹₩₽"]
_SIGN = b"(?:%b)" % b"|".join(_SIGNS)
_CURRENCY = rb"(?:eur|usd|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|kr)\b"
_MEASURES = (
    r"[mkc]?[gml] mcg dl oz lb ounce cup tb?sp teaspoon tablespoon pint quart gallon"
    r" (?:kilo|centi|milli)?(?:gram|met(?:re|er)|lit(?:re|er)) kilo ton(?:ne)? ft feet foot inch(?:es)? yard"
    r" mi mile mph [kmgt]i?b [km]?wh? kcal h hr hour min minute sec second day week month year"
    r" euro dollar pound cent thousand million billion percent degree"
)
_MEASURE = rb"(?:(?:%b)s?\b|%b|%b|%%|\xc2\xb0 ?[cf]\b)" % (
    _MEASURES.replace(" ", "|").encode(),
    _CURRENCY,
    _SIGN,
)
_GROUPED = rb"\d{1,3}(?:(?: |\xc2\xa0|\xe2\x80\xaf)\d{3})++(?!\d)(?:[.,]\d++)?"
_SPACED_NUMBER = rb"(?:%b|\d++ \d/\d\d?\b)" % _GROUPED
_QUANTITY = rb"(?:%b|\d++(?:[.,/]\d++)*+)" % _SPACED_NUMBER
_PRICE = rb"(?:%b|\b%b) ?%b(?: %b)*+" % (_SIGN, _CURRENCY, _QUANTITY, _MEASURE)
_AMOUNT = rb"%b|(?=\d)(?<![\w.,:/-])(?:%b(?: %b)++|%b)" % (_PRICE, _QUANTITY, _MEASURE, _SPACED_NUMBER)
_MAX_CURRENCY = 4
"""An amount starts at most this many bytes before its first digit."""
_CANDIDATE = rb"(?=[-+\d\[(]|(?<![a-z])[adfgjmnostuw])(?:(%b)|%b)" % (_TUPLE, _PARTS)
"""The lookahead only lets most bytes fail at once."""
_IS_TIME = rb"\d[-./]\d+[-./]\d|\d:\d\d|\d ?[ap]\.?m|%b|%b|%b" % (_MONTH, _UNIT, _ANY_DATE)
_IS_PHONE = rb"\d\d[- ]\d\d+[- ]\d\d"
_AFTER_CURRENCY = b"|".join(rb"(?<=%b \d)" % each for each in (*_SIGNS, b"[A-Z]{3}", b"kr"))
_HINT = re.compile(
    rb"[0-9](?:[-./:, ]{1,3}\d|\d{3}| ?[aApP]\.?[mM]|[\xe5-\xec]| (?i:%b)" % _MEASURE
    + rb"|(?:\.|er)? (?:de )?(?i:[adefgjlmnos\xd0\xd1])|(?<= \d)(?:%b))" % _AFTER_CURRENCY
)
"""Every case starts at the digit, since a search skips to that quickly."""
_NAME = re.compile(rb"[JjFfMmAaSsOoNnDd](?:an|eb|ar|pr|ay|un|ul|ug|ep|ct|ov|ec)")
_DIGIT = re.compile(rb"[0-9]")

_REACH = 80
"""No value is longer."""


def may_have_values(text: bytes) -> bool:
    """A quick test, since most edits are near none."""
    digit = _DIGIT.search(text)
    return bool(digit and (_HINT.search(text, digit.start()) or _NAME.search(text)))


@cache
def _patterns() -> list[re.Pattern[bytes]]:
    """They are slow to compile, and many saves need none."""
    return [re.compile(each, re.I) for each in (_CANDIDATE, _IS_TIME + b"|" + _IS_PHONE, _AMOUNT)]


def values_near(text: bytes, start: int, stop: int, tuples: bool) -> list[range]:
    """The values that have a byte between `start` and `stop`, and that may reach past either."""
    low, high = start - _REACH if start > _REACH else 0, stop + _REACH
    if stop - start >= _REACH:
        windows = [(low, start + _REACH), (stop - _REACH, high)]
    elif may_have_values(text[low:high]):
        windows = [(low, high)]
    else:
        return []
    found = (value for window in windows for value in _values_in(text, *window, stop, tuples))
    return [value for value in found if value.start < stop and start < value.stop]


def _values_in(text: bytes, start: int, stop: int, last: int, tuples: bool) -> Iterator[range]:
    """It may leave out those that start from `last` on."""
    if not (digit := _DIGIT.search(text, start, stop)):
        return
    candidate, time_or_phone, amount = _patterns()
    for found in candidate.finditer(text, start, stop):
        if found.start() >= last:
            break
        if tuples if found[1] else _DIGIT.search(found[0]) and time_or_phone.search(found[0]):
            yield range(*found.span())
    if (start := max(start, digit.start() - _MAX_CURRENCY)) < last:
        for found in amount.finditer(text, start, stop):
            yield range(*found.span())
