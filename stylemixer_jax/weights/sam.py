"""Ports SAM 2.1's weights from the layout of Hugging Face's `transformers`."""

from flax import nnx

from stylemixer_jax.model.sam import Sam
from stylemixer_jax.weights.hub import Pretrained, load_pretrained
from stylemixer_jax.weights.tensors import filled, from_torch_layout, tensors_of

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
DIGEST = "bddc53b9a8d3c5c701b3bd1f919f9c7c2976b5bd6ac8d8470f11d06878c0a8b5"

# Our names and theirs: first those of the encoder's and decoder's own members, then part by part.
MEMBERS = {
    "embed": "vision_encoder.backbone.patch_embed.projection",
    "positions": "vision_encoder.backbone.pos_embed",
    "window_positions": "vision_encoder.backbone.pos_embed_window",
    "blocks": "vision_encoder.backbone.blocks",
    "neck": "vision_encoder.neck.convs",
    "to_middle": "mask_decoder.conv_s1",
    "to_fine": "mask_decoder.conv_s0",
    "no_memory": "no_memory_embedding",
    "frequencies": "shared_image_embedding.positional_embedding",
    "point_kinds": "prompt_encoder.point_embed.weight",
    "no_point": "prompt_encoder.not_a_point_embed.weight",
    "no_mask": "prompt_encoder.no_mask_embed.weight",
    "presence_token": "mask_decoder.obj_score_token.weight",
    "quality_token": "mask_decoder.iou_token.weight",
    "outline_tokens": "mask_decoder.mask_tokens.weight",
    "rounds": "mask_decoder.transformer.layers",
    "last_look": "mask_decoder.transformer.final_attn_token_to_image",
    "last_norm": "mask_decoder.transformer.layer_norm_final_attn",
    "up_to_middle": "mask_decoder.upscale_conv1",
    "middle_norm": "mask_decoder.upscale_layer_norm",
    "up_to_fine": "mask_decoder.upscale_conv2",
    "outline_heads": "mask_decoder.output_hypernetworks_mlps",
    "quality_head": "mask_decoder.iou_prediction_head",
}
PARTS = {
    "shortcut": "proj",
    "qkv": "attn.qkv",
    "merge_heads": "attn.proj",
    "among_tokens": "self_attn",
    "to_cells": "cross_attn_token_to_image",
    "to_tokens": "cross_attn_image_to_token",
    "first": "proj_in",
    "last": "proj_out",
    "kernel": "weight",
    "scale": "weight",
    **{name: f"{name[0]}_proj" for name in ("query", "key", "value", "output")},
    **{f"norm{number}": f"layer_norm{number}" for number in range(1, 5)},
}


def load_sam() -> Sam:
    abstract = nnx.eval_shape(lambda: Sam(nnx.Rngs(0)))
    sources, shapes = {}, {}
    for name, x in tensors_of(abstract).items():
        _, member, *parts = name.split(".")
        sources[name] = ".".join([MEMBERS[member], *(PARTS.get(part, part) for part in parts)])
        is_kernel = name.endswith("kernel")
        shapes[sources[name]] = (*x.shape[:-3:-1], *x.shape[:-2]) if is_kernel else x.shape
    theirs = load_pretrained(Pretrained(REPOSITORY, shapes, DIGEST, REVISION))
    ours = {name: theirs[source] for name, source in sources.items()}
    kernels = {name: from_torch_layout(x) for name, x in ours.items() if name.endswith("kernel")}
    return filled(abstract, ours | kernels)
