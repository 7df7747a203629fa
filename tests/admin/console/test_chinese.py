"""The console in Chinese."""

import re

from tests.admin.console.owner import CHINESE, console, downvote, pin
from tests.support import chat, wait_until
from toolrouter.admin.console import i18n
from toolrouter.admin.console.dispatch import PAGES as CONSOLE_PAGES

SITE = {
    "tuikuan.md": "# 退款政策\n\n银行卡退款需要五个工作日到账。\n",
    "yunfei.md": "# 运费\n\n满九十九元包邮。\n",
    "draft.md": "---\ndraft: true\n---\n# 草稿\n\n还没写完。\n",
    "broken.pdf": "%PDF-1.4 坏了",
    "old.doc": "旧",
}


def test_no_page_has_an_english_phrase(tmp_path):
    with console(tmp_path, pages=SITE, daily_tokens=1000) as owner:
        id = downvote(owner, "银行卡退款要多久？")
        chat(owner.url, "可以带狗吗？")
        pin(owner, "有发票吗？", "有。", case="on")
        owner.post("/admin/withdraw", data={"url": "/yunfei"})
        owner.post("/admin/sources")
        wait_until(lambda: "was removed" in owner.get("/admin/sources").text)
        wait_until(lambda: owner.get("/admin/gaps").text.count("<article") == 2)
        query = {"name": "tuikuan.md", "question": "退款", "try": "发票"}
        for page in CONSOLE_PAGES.keys() - {"tools", "cases.jsonl", "questions.csv"}:
            params = query | {"id": id} if page == "trace" else query
            response = owner.get(f"/admin/{page}", params=params, headers=CHINESE)
            # Commands and the recorded data are not the console's own words.
            markup = r'(?s)<head>.*?</head>|<pre.*?</pre>|<dl class="facts">.*?</dl>|<[^>]*>'
            words = re.sub(markup, "|", response.text)
            assert re.findall("[A-Za-z]{2,} [A-Za-z]{2,}", words) == [], page


def test_each_translation_has_its_keys_placeholders():
    for english, chinese in i18n.CHINESE.items():
        assert set(re.findall(r"{[a-z]+}", english)) == set(re.findall(r"{[a-z]+}", chinese))


def test_an_error_is_translated_part_by_part():
    english = "No page could be read. For one, a{0}.pdf is larger than 5 MB; raise `max_page_mb`."
    chinese = "没有可读取的页面。例如，a{0}.pdf 超过 5 MB，请调高 `max_page_mb`。"
    assert i18n.in_chinese(english) == chinese
    assert i18n.in_chinese("Something {else}.") == "Something {else}."
