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
_SIGN = "(?:[$]|€|£|¥|₹|₩|₽)".encode()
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
_CANDIDATE = rb"(?=[-+\d\[(]|(?<![a-z])[adfgjmnostuw])(?:(%b)|%b)" % (_TUPLE, _PARTS)
"""The lookahead only lets most bytes fail at once."""
_IS_TIME = rb"\d[-./]\d+[-./]\d|\d:\d\d|\d ?[ap]\.?m|%b|%b|%b" % (_MONTH, _UNIT, _ANY_DATE)
_IS_PHONE = rb"\d\d[- ]\d\d+[- ]\d\d"
_HINT = re.compile(rb"\d(?:[-./:, ]{1,3}\d|\d{3}| ?[aApP]\.?[mM]|[\xe5-\xec]| (?i:%b))" % _MEASURE)
_PRICE_HINT = re.compile(rb"(?:%b|[A-Z]{3}|kr) \d" % _SIGN)
_NAME = re.compile(rb"[JjFfMmAaSsOoNnDd](?:an|eb|ar|pr|ay|un|ul|ug|ep|ct|ov|ec)")
_DAY_HINT = re.compile(rb"\d(?:\.|er)? (?:de )?(?i:[adefgjlmnos\xd0\xd1])")
_DIGIT = re.compile(rb"\d")

REACH = 80
"""No value is longer."""


def may_have_values(text: bytes, start: int, stop: int) -> bool:
    """A quick test, since most edits are near none."""
    hints = (_HINT, _NAME, _PRICE_HINT, _DAY_HINT) if _DIGIT.search(text, start, stop) else ()
    return any(hint.search(text, start, stop) for hint in hints)


@cache
def _patterns() -> list[re.Pattern[bytes]]:
    """They are slow to compile, and many saves need none."""
    return [re.compile(each, re.I) for each in (_CANDIDATE, _IS_TIME + b"|" + _IS_PHONE, _AMOUNT)]


def values_in(text: bytes, start: int, stop: int, tuples: bool) -> Iterator[range]:
    candidate, time_or_phone, amount = _patterns()
    for found in candidate.finditer(text, start, stop):
        if tuples if found[1] else _DIGIT.search(found[0]) and time_or_phone.search(found[0]):
            yield range(*found.span())
    for found in amount.finditer(text, start, stop):
        yield range(*found.span())
