"""Example client of the typed API. mypy must report an error on exactly the lines that end in a comment."""

from pathlib import Path

import ngramlm
from ngramlm import kenlm

model = ngramlm.estimate("train.txt", order=3, smoothing="katz", prune=[0, 0, 1], lowercase=True, memory="1G")
counts = ngramlm.count([Path("train.txt"), "one more line"], 2, vocab_size=100)
weights: dict[str, float] = {"a.nlm": 0.5}
mixtures = [model.mixed_with(weights), model.mixed_with({"a.nlm": 0.5}), model.mixed_with({model: 0.1, Path("a"): 0.2})]
perplexity: float = mixtures[0].with_cache(100).perplexity("test.txt", skip_bad=True).perplexity
sentences: list[str] = model.generate(3, temperature=0.7, top_k=40)
model.prune(size=counts["the pan"]).quantize(8, method="binning").save(Path("small.nlm"))
word, log10_prob = ngramlm.load("small.nlm", lazy=True).predict("a pinch of", top=1)[0]

kenlm_model, state = kenlm.Model("small.nlm"), kenlm.State()
kenlm_model.BeginSentenceWrite(state)
total: float = kenlm_model.BaseScore(state, word, kenlm.State()) + kenlm_model.score("a b", bos=False)

ngramlm.estimat("train.txt")  # Wrong.
ngramlm.estimate("train.txt", smoothing="kneser_ney")  # Wrong.
ngramlm.estimate("train.txt", lowercas=True)  # Wrong.
model.predict_lines("test.txt", format="JSON")  # Wrong.
text: str = kenlm_model.score("a b")  # Wrong.
kenlm_model.BaseScore(word, state, state)  # Wrong.
