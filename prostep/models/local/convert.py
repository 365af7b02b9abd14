"""Convert a model for the fast runtime: `python -m prostep.models.local.convert t5|ranker BASE OUT [ADAPTER]`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ctranslate2.converters import TransformersConverter

from prostep.errors import ModelError
from prostep.models.local.loading import load_cross_encoder, load_t5, load_tokenizer
from prostep.models.local.smoothquant import smooth


def convert(kind: str, base: str, out: Path, adapter: Path | None) -> None:
    tokenizer = load_tokenizer(base)
    if kind == "t5":
        model = load_t5(base, adapter)
        smooth(model, tokenizer)
    else:
        ranker = load_cross_encoder(base, adapter)
        head = torch.cat([ranker.classifier.weight[0], ranker.classifier.bias])
        np.save(out / "head.npy", head.detach().numpy())  # CTranslate2 stops at the pooled output
        model = ranker.base_model

    class Loaded(TransformersConverter):  # type: ignore[misc]
        def load_model(self, *_: Any, **__: Any) -> Any:
            return model

    Loaded(base).convert(str(out / "model"), quantization="int8")
    tokenizer.backend_tokenizer.save(str(out / "tokenizer.json"))


if __name__ == "__main__":
    try:
        convert(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]) if sys.argv[4:] else None)
    except ModelError as error:
        sys.exit(str(error))
