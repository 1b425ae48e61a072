"""Runs a case in both orders of arrival and of clock, with LF and with CRLF, and beside a third device."""

from tests.crdt.format.page.devices import merges


def outcomes(base, a, b, name="a.md"):
    """The texts that the merges give, each with the kinds that review lists."""

    def results(*texts):
        return {
            (device.text, *(conflict.kind for conflict in device.page.conflicts()))
            for device in merges(*texts, name=name.encode())
        }

    def changed(change, text):
        return change(text) if isinstance(text, str) else list(map(change, text))

    found, last_heading = results(base, a, b), "*" if name.endswith(".org") else "#"
    for change in (
        (lambda text: text.replace("\n", "\r\n")),
        (lambda text: f"{text}\n{last_heading} End\n\nOne two.\n"),
    ):
        texts = [changed(change, text) for text in (base, a, b)]
        third = [texts[0].replace("One two", "One 2")] if "One two" in texts[0] else []
        assert results(*texts, *third) == {
            (change(text).replace("One two", "One 2"), *kinds) for text, *kinds in found
        }
    return found
