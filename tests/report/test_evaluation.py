import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from uplift_core import Campaign
from uplift_core.evaluation import evaluate
from uplift_core.report import evaluation_report

ARMS = ["none", "$5 or $10", "<script>割引</script>"]
FEATURE = "_<img src=x> $a^$"
SUMMARY = {
    "model": "cts",
    "campaign": "autumn",
    "rows": 5000,
    "importance": {FEATURE: 1.0},
    "policy_tree": {"rules": [{"when": [f"{FEATURE} > 3"], "arm": ARMS[2], "share": 1.0}], "keeps": 0.83},
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


def evaluation(scale):
    rng = np.random.default_rng(0)
    settings = {"name": "c", "margin": 0.5, "control": "none", "arms": {arm: {} for arm in ARMS}, "features": ["x"]}
    x, arm = rng.random(1500), rng.integers(3, size=1500)
    truth = np.column_stack([5 + 0 * x, 3 + 4 * x, 7 - 4 * x])
    frame = pd.DataFrame({"x": x, "arm": np.array(ARMS)[arm], "revenue": scale * rng.normal(truth[range(1500), arm])})
    predicted = pd.DataFrame(truth / 2, columns=ARMS)
    cost = predicted * 0 + np.array([0, 1, 2])
    return evaluate(predicted, frame, Campaign.from_dict(settings), cost=cost, truth=predicted).to_dict()


@pytest.fixture(scope="module")
def html():
    return evaluation_report(SUMMARY, evaluation(scale=1))


def test_the_page_opens_with_the_verdict_and_shows_every_chart(html):
    assert re.search(r"</h1>\s*<div[^>]*>\s*<p[^>]*>Targeting earns [\d.]+ in profit per customer", html)
    assert "this gain is proven" in html
    assert "83% of the gain" in html
    assert Page(html).tags.count("svg") == 6


def test_the_page_refers_to_nothing_outside(html):
    assert all(link.startswith(("#", "data:")) for link in Page(html).links)
    assert not re.search(r"https?:|@import|url\((?!#)", html)


def test_names_stay_text(html):
    page = Page(html)
    assert not {"script", "img"} & set(page.tags)
    assert FEATURE in page.texts
    assert page.texts.count(f"Everyone: {ARMS[1]}") >= 3  # both tables and the chart


def test_without_buyers_no_number_is_made_up():
    text = " ".join(Page(evaluation_report({}, evaluation(scale=0))).texts)
    assert "What targeting earns cannot be estimated" in text
    assert not re.search(r"\b(nan|None)\b", text)
