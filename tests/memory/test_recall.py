"""Full-text recall."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.memory.words import best

QUESTIONS = {
    "Which seat does she prefer on a plane?": "Prefers aisle seats on long flights",
    "is there anything I'm allergic to?": "Has a severe peanut allergy",
    "what happened with order a-4471": "Order A-4471 was refunded in March",
    "who is running with me": "Runs every morning with Tomás",
    "a que CAFETERIA voy?": "Su cafetería favorita está en Málaga",
    "Wie heissen meine Hunde?": "Der Hund heißt Bello",
    "Как зовут мою собаку?": "Собака любит гулять в парке",
    "ποιος καφες;": "Πίνει καφέ χωρίς ζάχαρη",
    "我的猫叫什么": "她养了一只猫名字是小白",
    "東京のどこ": "東京都に住んでいます",
    "학교는 어디에": "매일 학교에 걸어서 간다",
    "ชอบกินข้าวอะไร": "แพ้กุ้งแต่กินข้าวผัดได้",
    "ما هو الكتاب": "يقرأ كِتَاب التاريخ",
    "चाय कैसी पसंद है": "बिना चीनी की चाय पीती हैं",
    "istanbul nerede": "İstanbul'da oturuyor",
}


def texts(memories):
    return [memory.text for memory in memories]


def test_natural_questions_find_their_memory_in_many_languages(make_app):
    memory = make_app().memory
    memory.remember_many(QUESTIONS.values(), user="ana")
    assert {q: memory.recall(q, user="ana")[0].text for q in QUESTIONS} == QUESTIONS
    for nothing in ("what is the weather in Oslo", "", "  ", "?!", "'); --", "\0\ud800", "kind:semantic"):
        assert memory.recall(nothing, user="ana") == []


def test_an_old_memory_with_two_common_words_beats_newer_ones_with_either(make_app):
    memory = make_app().memory
    others = [f"{'green' if n % 2 else 'tea'} {n}" for n in range(1100)]
    first, *_ = memory.remember_many(["green tea", *others, "a rare oolong"], user="ana")
    assert texts(memory.recall("green tea", user="ana", limit=3)) == ["green tea", "green 1099", "tea 1098"]
    assert texts(memory.recall("green oolong", user="ana", limit=1)) == ["a rare oolong"]
    memory.forget(first.id)
    assert texts(memory.recall("green tea", user="ana", limit=2)) == ["green 1099", "tea 1098"]


def test_recall_searches_data_and_shared_memories_and_filters_by_kind(make_app):
    memory = make_app().memory
    own = memory.remember(data={"refunds": [{"city": "Lisbon"}]}, user="ana", kind="episodic")
    rule = memory.remember("Refunds need a receipt", shared=True, kind="procedural")
    memory.remember("Refunds annoy him", user="bo")
    assert memory.recall("lisbon", user="ana") == [own]
    assert memory.recall("refund", user="ana") == [own, rule]
    assert memory.recall("refund", user="ana", kind="procedural") == [rule]
    assert memory.recall("refund", shared=True) == memory.recall("refund", user="cy") == [rule]


@pytest.mark.parametrize("size", [6, 90])
@given(data=st.data())
def test_bitmap_ranking_equals_adding_up_each_memory(size, data):
    weighted = data.draw(st.lists(st.tuples(st.integers(0, 2**size - 1), st.integers(1, 500)), max_size=8))
    scores = {place: sum(w for bits, w in weighted if bits >> place & 1) for place in range(size)}
    ranked = sorted((p for p in scores if scores[p]), key=lambda p: (scores[p], p), reverse=True)
    assert best(weighted, 10) == ranked[:10]
