"""The encoders of transformers and sentence-transformers in fp32, as the parity suite calls them."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor


@torch.no_grad()
def randomize(model: Any) -> Any:
    """Gives every tensor a visible part in the output. At first, weights are small, biases 0 and gains 1."""
    for name, parameter in model.named_parameters():
        if parameter.dim() == 1:
            parameter.normal_(mean=1 if name.endswith("weight") else 0, std=0.2)
        else:
            is_table = "embeddings" in name or "relative_attention_bias" in name
            parameter.normal_(std=0.7 if is_table else parameter.shape[1] ** -0.5)
    return model


class Embedder:
    """A folder with no modules.json gets the mean of its last states."""

    def __init__(self, name: object) -> None:
        from sentence_transformers import SentenceTransformer  # which only the environment of 5 has

        self.model = SentenceTransformer(str(name), device="cpu", model_kwargs={"dtype": torch.float32})
        self.tokenizer = self.model.tokenizer

    def embed(self, texts: Sequence[str], **options: Any) -> Tensor:
        return self.model.encode(list(texts), batch_size=1, convert_to_tensor=True, **options)


class Classifier:
    def __init__(self, name: object) -> None:
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    @torch.inference_mode()
    def logits(self, inputs: Sequence[str | tuple[str, str]]) -> Tensor:
        """Of texts, or of pairs of them."""
        batches = (self.tokenizer([each], truncation=True, return_tensors="pt") for each in inputs)
        return torch.cat([self.model(**batch).logits for batch in batches])


class Tagger:
    def __init__(self, name: object) -> None:
        self.pipeline = transformers.pipeline("token-classification", str(name), dtype=torch.float32, device="cpu")

    @torch.inference_mode()
    def logits(self, text: str) -> Tensor:
        """Without the rows of the markers around the text."""
        batch = self.pipeline.tokenizer(text, truncation=True, return_tensors="pt")
        return self.pipeline.model(**batch).logits[0, 1:-1]

    def spans(self, text: str) -> list[dict[str, Any]]:
        return [
            {"label": span["entity_group"], "score": float(span["score"]), "start": span["start"], "end": span["end"]}
            | {"text": text[span["start"] : span["end"]]}
            for span in self.pipeline(text, aggregation_strategy="first")
        ]
