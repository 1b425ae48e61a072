"""Sizes, counts and seconds as people type them."""

import argparse
import re

SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_size(text: str) -> int:
    """An argument `type`: bytes, or a number with K, M, G or T, which are powers of 1,024."""
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; give one such as 500M or 20G")
    return min(int(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " "))), 2**63 - 1)


def parse_count(text: str) -> int:
    """An argument `type` for how many to show."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return min(int(text), 2**63 - 1)


def parse_duration(text: str) -> int:
    """An argument `type`: seconds, from a whole number with d, h, m or s."""
    if not (match := re.fullmatch(r"([0-9]{1,9})([dhms])", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a length of time; give one such as 7d, 12h or 90m")
    return int(match[1]) * SECONDS_IN[match[2]]


def seconds(text: str) -> float:
    """An argument `type` for a time limit."""
    if not float(text) >= 0:
        raise ValueError(text)
    return float(text)
