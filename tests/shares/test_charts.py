import pyarrow as pa

from streamadj.report.timeline import Timeline
from streamadj.settings import Settings
from streamadj.shares.account import Account
from streamadj.shares.page import shares_page
from streamadj.status import Caution
from tests.engine.streams import new_engine, replaced
from tests.report.conftest import browser, show  # noqa: F401
from tests.report.test_browser import MARKUP
from tests.shares.periods import day, shares_of, start


def test_measured_figures_are_not_drawn_while_labels_have_stopped():
    days = [start(), day(1, 4000, [0.5, 0.5]), day(2, 1000, [0.5, 0.5], labelled=1)]
    timeline = Timeline(new_engine().process(pa.concat_tables(days)).events)
    data = [*timeline.accuracy("track").data, *timeline.correlation("z").data]

    def drawn(series):
        return [row["messages"] for row in data if row["series"] == series and row["messages"] >= 4000]

    assert drawn("track") == drawn("plain") == drawn("From labels") == [4000, 7500, 8000]
    assert drawn("Estimated") == drawn("From text") == list(range(4000, 8001, 500))


def test_the_page_shows_each_class_with_its_bands_and_keeps_markup_as_text(show, tmp_path):  # noqa: F811
    days = [start(size=600), day(1, 300, [0.2, 0.8], audited=0.2), day(2, 300, [0.6, 0.4])]
    days = [replaced(own, "z:area", [MARKUP, "_south", None] * (len(own) // 3)) for own in days]
    days = [replaced(own, "label", [y and y.replace("y0", MARKUP) for y in own["label"].to_pylist()]) for own in days]
    days[2] = days[2].drop_columns("label")
    account = Account(shares_of(days, ["area"]), ["area"], "day", [Caution("inseparable", "Mind this.")])
    shares_page(account, Settings()).write(tmp_path / "shares.html")
    page = show(tmp_path / "shares.html")

    assert page.locator("header p:not(.brand)").first.inner_text() == "Mind this."
    assert set(page.locator("h2").all_inner_texts()) == {MARKUP, "y1", "The last period"}
    assert page.locator("img, script").count() == 0
    for figure in page.locator("figure").all():
        assert figure.locator("[id^=FillBetween]").count() == 3
        for name in ("area=_south", "area=(missing)", "All labels", "Labels drawn at random", "Text alone"):
            assert figure.get_by_text(name, exact=True).is_visible()
    assert page.locator("tbody tr").count() == 6
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
