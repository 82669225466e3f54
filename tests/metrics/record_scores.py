"""Records what sacreBLEU and rouge-score make of scored_text.json, for recorded_scores_test.cpp.

    pip install sacrebleu==2.6.0 rouge-score==0.1.2
    python tests/metrics/record_scores.py

Each row of scored_text.json is a hypothesis and its two references. Each line of recorded_scores.jsonl has the scores
of `count` rows from `first` on, against their first `references` references: every row alone, then all together.
"""

# mypy: disable-error-code="import-not-found"
import json
from pathlib import Path
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

ROUGE_TYPES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


def scores_of(rows: list[list[str]]) -> dict[str, list[float]]:
    hypotheses, *references = (list(column) for column in zip(*rows, strict=True))
    scores = {}
    for suffix, lowercase in (("", False), ("_lc", True)):
        for tokenizer in ("13a", "none", "zh", "char", "intl"):
            bleu = BLEU(tokenize=tokenizer, lowercase=lowercase).corpus_score(hypotheses, references)
            scores[f"bleu_{tokenizer}{suffix}"] = [bleu.score, bleu.bp, bleu.sys_len, bleu.ref_len]
        metrics = [CHRF(word_order=order, lowercase=lowercase) for order in (0, 1, 2)]
        scores[f"chrf{suffix}"] = [chrf.corpus_score(hypotheses, references).score for chrf in metrics]
    for name, stem in (("rouge", False), ("rouge_stemmed", True)):
        scorer = RougeScorer(ROUGE_TYPES, use_stemmer=stem)
        results = [scorer.score_multi(row[1:], row[0]) for row in rows]
        # Precision, recall and F1 of each type in turn.
        scores[name] = [100 * fmean(result[kind][i] for result in results) for kind in ROUGE_TYPES for i in range(3)]
    return {name: [round(value, 11) for value in values] for name, values in scores.items()}


def main() -> None:
    folder = Path(__file__).parent
    rows = json.loads((folder / "scored_text.json").read_text(encoding="utf-8"))
    ranges = [(first, 1) for first in range(len(rows))] + [(0, len(rows))]
    with (folder / "recorded_scores.jsonl").open("w", encoding="utf-8") as out:
        for references in (1, 2):
            for first, count in ranges:
                scores = scores_of([row[: 1 + references] for row in rows[first : first + count]])
                print(json.dumps({"first": first, "count": count, "references": references, **scores}), file=out)


if __name__ == "__main__":
    main()
