"""A sentence-transformers model, for dense retrieval."""

import threading

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from prostep.models.local.loading import _loading


class Embedder:
    """Its vectors have length 1, so a dot product is a cosine."""

    def __init__(self, name: str) -> None:
        with _loading(name):
            self._model = SentenceTransformer(name, trust_remote_code=False, model_kwargs={"use_safetensors": True})
        self._lock = threading.Lock()  # a fast tokenizer must not be used by two threads at once

    def query(self, text: str) -> NDArray[np.float32]:
        with self._lock:
            return np.asarray(self._model.encode_query(text, normalize_embeddings=True, show_progress_bar=False))

    def passages(self, texts: list[str]) -> NDArray[np.float32]:
        return np.asarray(self._model.encode_document(texts, normalize_embeddings=True, show_progress_bar=False))
