import pytest

from ramet.daemon.web.direction import direction


@pytest.mark.parametrize(
    "lead", ["", "- ", "## ", "\t1. ", "- [x] ", "- TODO ", "title:: ", "> [!note] ", "PDF "]
)
def test_a_line_runs_the_way_of_its_words_whatever_markup_leads_it(lead):
    assert direction(f"{lead}שלום עולם") == direction(f"{lead}مرحبا بكم") == "rtl"
    assert direction(f"{lead}the word שלום means peace") == direction(lead) == "ltr"
