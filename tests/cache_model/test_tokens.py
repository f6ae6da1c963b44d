import base64
import inspect
import json
import random
import subprocess
import sys
import textwrap

import pytest

from reasonix_nb.cache_model.tokens import count, encode, estimate_tokens

rng = random.Random(0)
TEXTS = {
    "code": inspect.getsource(json.decoder),
    "prose": textwrap.TextWrapper.__doc__ + random.__doc__,
    "numbers": "\n".join(f"{n}  {rng.random():.6f}  {rng.randint(0, 9999)}" for n in range(99)),
    "chinese": "请读取这个表格，删除缺失值较多的列，然后按照月份计算平均销售额，并画出趋势图。"
    "如果结果和之前不同，请说明原因。模型在训练集上表现很好，但是在测试集上误差明显增大。",
    "japanese": "このノートブックを読んで、欠損値の多い列を削除してください。",
    "korean": "이 노트북을 읽고 결측값이 많은 열을 삭제한 다음 월별 평균을 계산해 주세요.",
    "russian": "Прочитайте эту таблицу, удалите столбцы с пропусками и посчитайте среднее.",
}


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_is_high_by_at_most_60_percent(kind):
    assert 1 <= estimate_tokens(TEXTS[kind]) / count(encode(TEXTS[kind], True)) <= 1.6


def test_even_noise_is_not_badly_underestimated():
    noise = base64.b64encode(rng.randbytes(3000)).decode()
    assert estimate_tokens(noise) > 0.8 * count(encode(noise, True))


def test_estimated_ids_agree_with_the_estimate():
    assert count(encode(TEXTS["code"], False)) == estimate_tokens(TEXTS["code"])


def test_explaining_a_miss_loads_no_tokenizer():
    program = (
        "from reasonix_nb.cache_model import tokens\n"
        "from reasonix_nb.cache_model.misses import SentRequest, miss_reason\n"
        "a, b = ({'messages': [{'role': 'system', 'content': c}]} for c in 'ab')\n"
        "reason = miss_reason(SentRequest(a, 0), SentRequest(b, 1))\n"
        "print(reason, bool(tokens._vocabulary.cache_info().misses))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "edited message in messages[0] False\n"
