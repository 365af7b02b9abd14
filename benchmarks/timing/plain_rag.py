"""One-shot RAG as anyone would write it: three passages from bm25s, and one call to flan-t5-base a question.

    python benchmarks/timing/plain_rag.py CORPUS QUESTIONS LIMIT

It imports nothing of prostep, and is what `speed` times prostep against.
"""

import json
import sys
from pathlib import Path

import bm25s
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

corpus, questions = Path(sys.argv[1]), Path(sys.argv[2])
if corpus.is_dir():
    texts = [path.read_text(encoding="utf-8") for path in sorted(corpus.iterdir())]
else:
    texts = ["{title}: {text}".format(**json.loads(line)) for line in corpus.read_bytes().splitlines()]
index = bm25s.BM25()
index.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-base")
model = AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-base")

for line in questions.read_bytes().splitlines()[: int(sys.argv[3])]:
    question = json.loads(line)["question"]
    found, _ = index.retrieve(bm25s.tokenize(question, show_progress=False), k=3, show_progress=False)
    prompt = f"Question: {question}\nAnswer from this text: {' '.join(texts[number] for number in found[0])}"
    inputs = tokenizer(prompt, return_tensors="pt", truncation=True, max_length=512)
    print(tokenizer.decode(model.generate(**inputs, max_new_tokens=32)[0], skip_special_tokens=True), flush=True)
