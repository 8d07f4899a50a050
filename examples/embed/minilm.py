"""all-MiniLM-L6-v2: BERT as transformers defines it, then mean pooling and normalisation."""

import torch
from transformers import BertModel


# A subclass, not a wrapper, so that the weights keep their published names.
class SentenceEncoder(BertModel):
    def embed(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        """Returns one unit vector per sentence."""
        tokens = self(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask.unsqueeze(-1).to(tokens.dtype)
        mean = (tokens * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1e-9)
        return torch.nn.functional.normalize(mean, dim=1)


def build() -> torch.nn.Module:
    model: torch.nn.Module = SentenceEncoder.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2"
    )
    return model
