"""Published tokenizers against `tokenizers`."""

import pytest
from tokenizers import Tokenizer

from tests.tokenizer import comparisons, driver, published


@pytest.mark.parametrize("model", published.REVISIONS)
def test_equals_tokenizers(model):
    text = published.tokenizer_json(model)
    reference = Tokenizer.from_str(text)
    with driver.start(text) as ours:
        comparisons.compare_encoding(ours, reference, 3000)
        comparisons.compare_decoding(ours, reference, 1000)
        comparisons.compare_batches(ours, reference, 300)
