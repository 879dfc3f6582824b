"""What a network is made of. The defaults are the paper's."""

from typing import Literal, NamedTuple

from stylemixer_jax.model.arrays import Level
from stylemixer_jax.schema import Count, Index, Settings

EncoderName = Literal["vgg19", "vgg16", "slim", "small"]


class LevelChannels(NamedTuple):
    """The width that each level has in the feature pyramid, if it is one of `fusion_levels`."""

    relu1_1: Count = 256
    relu2_1: Count = 256
    relu3_1: Count = 256
    relu4_1: Count = 256
    relu5_1: Count = 256


class ModelConfig(Settings, frozen=True):
    # The VGGs are pretrained, "slim" is learned from a teacher, and "small" is random, for tests.
    encoder: EncoderName = "vgg19"
    # Which statistic of every encoder channel is 1 on photos. Loss weights depend on it.
    encoder_scaling: Literal["mean", "rms"] = "mean"

    fusion_levels: tuple[Level, ...] = ("relu3_1", "relu4_1", "relu5_1")
    level_channels: LevelChannels = LevelChannels()
    # How finer levels reach relu4_1's size: by interpolation or by a strided convolution.
    downsampling: Literal["bilinear", "learned"] = "bilinear"
    channels: Count = 512

    patch_size: Count = 3
    attention_channels: Count = 256
    # Attention looks at every n-th row and column of the painting.
    style_stride: Count = 1
    # Gives the content the style's channel statistics before the two are added.
    align_content: bool = False
    # Gives it the style's covariance as well.
    transport_content: bool = False
    # Gives their sum the channel covariance that the painting has when it is its own style.
    match_covariance: bool = False
    # Attention also carries the painting's grain, in whole passages. The decoder paints over that
    # and the photo, in the painting's colours alone.
    carry_paint: bool = False
    # Broad changes of tone are kept off faces. `scripts/spare_faces.py` sets this.
    spare_faces: bool = False
    # Eq. 9. Without it the identity passes add content and style, as every other pass does.
    amplifier: bool = True

    decoder: Literal["mirror", "residual"] = "mirror"
    decoder_channels: tuple[Count, Count, Count] = (256, 128, 64)
    # The residual decoder's blocks in each stage.
    decoder_blocks: tuple[Index, Index, Index] = (2, 1, 1)
    initialization: Literal["pytorch", "orthogonal"] = "pytorch"

    def __post_init__(self) -> None:
        if self.patch_size % 2 == 0:
            raise ValueError(f"patch_size must be odd, not {self.patch_size}")
        if not self.fusion_levels or len(set(self.fusion_levels)) < len(self.fusion_levels):
            raise ValueError("fusion_levels must name at least one level, and each only once")
        if self.carry_paint and self.decoder != "residual":
            raise ValueError("carry_paint needs the residual decoder")
        if self.spare_faces and not self.carry_paint:
            raise ValueError("spare_faces needs carry_paint")
        if self.is_distilled and {"relu1_1", "relu2_1"} & set(self.fusion_levels):
            raise ValueError("the slim encoder's levels start at relu3_1")

    @property
    def is_distilled(self) -> bool:
        """Whether the encoder is learned, so that training needs a teacher's to measure losses."""
        return self.encoder == "slim"
