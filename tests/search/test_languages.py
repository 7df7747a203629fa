"""Words and meaning in other languages than English."""

import pytest

from tests.search.sites import embedded, index, pages_for
from tests.support import PAGES
from toolrouter.language.detection import language_of
from toolrouter.search.suggest import Suggester

ENGLISH = {name: text for name, text in PAGES.items() if not name.startswith("zh/")}
SITE = {
    "zh.md": "# 运费\n\n订单满一百元免运费，否则收取十元。",
    "tw.md": "# 營業時間\n\n我們每週一至週五營業，國定假日休息。",
    "de.md": "# Lieferung\n\nDie Lieferungen kommen in der Regel mit der Post zu den Häusern.",
    "fr.md": "# Visites\n\nLes châteaux sont ouverts et les guides parlent avec les enfants.",
    "ru.md": "# Возврат\n\nДеньги за билеты мы возвращаем в течение недели, и это бесплатно.",
    "ja.md": "# 駐車場\n\n駐車場はビルの地下にあります。",
    "ko.md": "# 배송\n\n배송비는 삼천 원입니다.",
    "th.md": "# การจัดส่ง\n\nค่าจัดส่งห้าสิบบาททุกคำสั่งซื้อ",
    "hi.md": "# पुस्तकालय\n\nपुस्तकालय हर दिन खुला रहता है।",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return index(tmp_path_factory.mktemp("languages"), SITE)


@pytest.mark.parametrize(
    ("q", "page"),
    [
        ("運費是多少？", "zh.md"),
        ("营业时间", "tw.md"),
        ("Haus", "de.md"),
        ("ｃｈａｔｅａｕ", "fr.md"),
        ("билет", "ru.md"),
        ("駐車場はどこですか", "ja.md"),
        ("배송비가 얼마예요", "ko.md"),
        ("ค่าจัดส่งเท่าไหร่", "th.md"),
        ("पुस्तकालय", "hi.md"),
    ],
)
def test_words_are_found_in_any_form_and_script(site, q, page):
    assert pages_for(site, q)[0] == page


@pytest.mark.parametrize(
    ("text", "default", "language"),
    [
        ("Where is my parcel?", "de", "en"),
        ("Wo ist mein Paket?", "en", "de"),
        ("¿Dónde está mi paquete?", "en", "es"),
        ("Gdzie jest moja paczka, którą zamówiłem?", "en", "pl"),
        ("Где моя посылка?", "en", "ru"),
        ("我的 parcel 在哪里", "en", "zh"),
        ("我的包裹到哪裡了", "en", "zh-Hant"),
        ("荷物はどこですか", "zh", "ja"),
        ("Is the café open?", "en", "en"),
        ("What does 运费 mean on my invoice from last week?", "en", "en"),
        ("cancel whatever hasn't shipped yet", "en", "en"),
        ("non refundable deposit", "en", "en"),
        ("Hoeveel kost verzending?", "en", "nl"),
        ("Paket Status", "de", "de"),
        ("nginx gzip", "zh", "zh"),
        ("São Paulo", "en", "en"),
        ("são paulo", "en", "en"),
        ("shipping to São José dos Campos", "en", "en"),
        ("Los Angeles", "de", "de"),
        ("thanks ツ", "en", "en"),
        ("what is 寿司", "en", "en"),
        ("ship to Москва", "en", "en"),
        ("crème brûlée", "en", "en"),
        ("The Beatles", "zh", "zh"),
        ("Pulse 是什么？", "en", "zh"),
        ("退款", "en", "zh"),
        ("Условия доставки заказов почтой", "en", "ru"),
        ("refund policy details", "zh", "en"),
        ("wait 4 s, then 9 s", "en", "en"),
        ("1042 👍", "ja", "ja"),
    ],
)
def test_the_language_of_a_message(text, default, language):
    assert language_of(text, default) == language


def test_one_embedder_reads_every_language(tmp_path):
    site = embedded(index(tmp_path, ENGLISH, embedder="auto"))
    german = "Wie lange dauert eine Rückerstattung auf die Karte?"
    for q in ("When will I get my money back?", german, "银行卡退款要多久？"):
        assert "five working days" in site.answer(q).text
    assert not site.answer("Wer hat die Weltmeisterschaft im Fußball gewonnen?").text
    assert not site.loader.is_due()


def test_suggestions_in_the_pages_language_come_first(tmp_path):
    pages = {
        "en.md": "# Upkeep of the database\n\nRun a vacuum once a week, when it is quiet.",
        "zh.md": "# Vacuum\n\n每周在空闲的时候整理一次数据库。",
    }
    suggester = Suggester(index(tmp_path, pages))
    for typed in ("vacuum", "vacum"):
        for language, order in (("en", ["en.md", "zh.md"]), ("zh-Hant", ["zh.md", "en.md"])):
            assert [ref.page for ref in suggester.suggest(typed, False, language)[0]] == order


def test_a_chinese_paraphrase_is_answered_from_the_chinese_page(tmp_path):
    site = embedded(index(tmp_path, PAGES, embedder="auto"))
    assert site.answer("钱几天能退回来？").refs[0].page == "zh/refunds.md"
    assert site.answer("How long do refunds take?").refs[0].page == "refunds.md"
