"""Things of another kind than orders, from an API that the owner declared."""

import pytest

from tests.actions.bookings import PAGES, bookings_api, declaration
from tests.actions.shop import SECRET, signed_in
from tests.support import chat, make_service, running, serving


@pytest.fixture(scope="module")
def salon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("salon")
    with running(bookings_api()) as api:
        (config := folder / "site.toml").write_text(declaration(api), encoding="utf-8")
        with serving(
            make_service(
                folder, pages=PAGES, tools=["current_time"], config=config, identity_secret=SECRET
            )
        ) as url:
            yield lambda q: chat(url, q, headers=signed_in())[-1]


@pytest.mark.parametrize("q", ["cancel b202", "cancel Saturday's", "周六的按摩取消"])
def test_a_booking_is_named_as_people_type_it(salon, q):
    assert salon(q)["confirm"]["args"] == {"ref": "B-202"}


@pytest.mark.parametrize(
    "q", ["get me a haircut on Monday", "帮我再约周三的理发", "haircut at 4pm please"]
)
def test_a_wish_for_another_time_is_none_to_cancel(salon, q):
    assert not {"confirm", "choices"} & salon(q).keys()


def test_a_question_on_its_time_is_not_for_the_clock(salon):
    assert "B-203" in salon("周日那个几点")["text"]
