"""Open a local web page for choosing by eye which painting goes where."""

from collections.abc import Sequence

from stylemixer_jax.cli.option_flags import add_model_flag
from stylemixer_jax.cli.parser import Parser
from stylemixer_jax.pipeline.mixer import StyleMixer
from stylemixer_jax.studio import launch


def main(arguments: Sequence[str]) -> int:
    parser = Parser("stylemixer studio", __doc__)
    add_model_flag(parser)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    flags = parser.parse_args(arguments)
    launch(StyleMixer.from_pretrained(flags.model), flags.port, wait=True)
    return 0
