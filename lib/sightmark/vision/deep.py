"""DINOv2 embeddings, the one part that needs PyTorch."""

import functools
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

from sightmark.errors import InputError
from sightmark.vision.options import DeepOptions

_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def embed(image: Image.Image, options: DeepOptions) -> np.ndarray:
    """The class token, of unit length. The photo keeps its aspect and is not cropped."""
    network = load_network(options.model)
    import torch

    zoom = np.sqrt(options.patches / (image.width * image.height))
    width, height = (
        min(max(round(side * zoom), 1), options.patches) * network.config.patch_size
        for side in image.size
    )
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC), np.float32)
    batch = torch.from_numpy((pixels / 255 - _MEAN) / _SPREAD).permute(2, 0, 1)[None]
    with torch.inference_mode():
        token = network(pixel_values=batch.to(network.device)).last_hidden_state[0, 0].cpu().numpy()
    return (token / np.linalg.norm(token)).astype(np.float16)


@functools.cache
def load_network(model: str) -> Any:
    """On a GPU where there is one. Raises `InputError` without PyTorch or without the model."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError("--deep needs PyTorch and Transformers: install Sightmark's extra `deep`.")
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = transformers.AutoModel.from_pretrained(model)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {model!r} ({str(error).splitlines()[0]}). Set deep.model to "
            "a DINOv2 model's name on the Hugging Face hub, or to a folder that holds one."
        ) from error
    return network.eval().to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
