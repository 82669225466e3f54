"""The encoders of transformers and sentence-transformers in fp32, as the parity suite calls them."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from tokenizers.models import WordPiece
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


class Encoder:
    """The mean of the last states, by transformers alone."""

    def __init__(self, name: object) -> None:
        self.model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> Tensor:
        batches = (self.tokenizer(text, truncation=True, return_tensors="pt") for text in texts)
        return torch.cat([self.model(**batch).last_hidden_state.mean(1) for batch in batches])


class Embedder:
    """What sentence-transformers makes of a folder."""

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

    def scores(self, text: str) -> dict[str, float]:
        pipeline = transformers.pipeline("text-classification", self.model, tokenizer=self.tokenizer, device="cpu")
        return {each["label"]: each["score"] for each in pipeline(text, top_k=None, truncation=True)}


class RealWords(transformers.TokenClassificationPipeline):
    """The pipeline knows where a word goes on only with WordPiece. Otherwise it guesses, so this asks the tokenizer."""

    def gather_pre_entities(self, sentence: str, *others: Any, **options: Any) -> Any:
        tokens = super().gather_pre_entities(sentence, *others, **options)
        if not isinstance(self.tokenizer.backend_tokenizer.model, WordPiece):
            words = self.tokenizer(sentence).word_ids()
            for token in tokens:
                token["is_subword"] = words[token["index"]] == words[token["index"] - 1]
                token["start"] = len(sentence) - len(sentence[token["start"] :].lstrip())
        return tokens


class Tagger:
    def __init__(self, name: object) -> None:
        options = {"dtype": torch.float32, "device": "cpu", "pipeline_class": RealWords}
        self.pipeline = transformers.pipeline("token-classification", str(name), **options)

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
