"""Ports DINOv2's weights from the layout of Hugging Face's `transformers`."""

import numpy as np
from flax import nnx

from stylemixer_jax.model.dinov2 import PATCH, Dino, DinoConfig
from stylemixer_jax.weights.hub import Pretrained, load_pretrained
from stylemixer_jax.weights.tensors import Tensors, filled, from_torch_layout, tensors_of

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
DIGEST = "f1e54e2cae22243d1577b35c15bfda6e1f1603071ef19de6d96cf7844e417f2c"

# Our names and theirs, part by part.
PARTS = {
    "embed": "embeddings.patch_embeddings.projection",
    "class_token": "embeddings.cls_token",
    "positions": "embeddings.position_embeddings",
    "norm": "layernorm",
    "blocks": "encoder.layer.{}",
    "attention_norm": "norm1",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "output": "attention.output.dense",
    "attention_scale": "layer_scale1.lambda1",
    "mlp_norm": "norm2",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
    "mlp_scale": "layer_scale2.lambda1",
    "kernel": "weight",
    "scale": "weight",
}


def load_dino() -> Dino:
    config = DinoConfig()
    abstract = nnx.eval_shape(lambda: Dino(config, nnx.Rngs(0)))
    ours = {name: x.shape for name, x in tensors_of(abstract).items()}
    special = {
        "embed.kernel": (config.width, 3, PATCH, PATCH),
        "class_token": (1, 1, config.width),
        "positions": (1, *ours["positions"]),
    }
    sources: dict[str, list[str]] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    for name, shape in ours.items():
        pattern = ".".join(PARTS.get(part, part) for part in name.split("."))
        count, *each = shape if name.startswith("blocks.") else (1, *shape)
        sources[name] = [pattern.format(block) for block in range(count)]
        shapes |= dict.fromkeys(sources[name], special.get(name, tuple(each[::-1])))
    theirs = load_pretrained(Pretrained(REPOSITORY, shapes, DIGEST, REVISION))

    tensors: Tensors = {}
    for name, shape in ours.items():
        parts = [theirs[source] for source in sources[name]]
        ported = [from_torch_layout(x) if name.endswith("kernel") else x for x in parts]
        tensors[name] = np.stack(ported).reshape(shape)
    return filled(abstract, tensors)
