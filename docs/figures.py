"""Makes every picture in the README and the manual from the bundled examples.

python docs/figures.py
"""

from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from stylemixer_jax import Result, StyleMixer
from stylemixer_jax.cli.process import configure_process
from stylemixer_jax.media.sheets import contact_sheet
from stylemixer_jax.storage import EXAMPLES

FOLDER = Path(__file__).parent / "figures"
SIZE = (768, 512)
GALLERY = {
    "neuschwanstein": ("church_at_auvers", "the_harvest"),
    "chenonceau": ("the_bedroom", "langlois_bridge"),
    "horses": ("pere_tanguy", "the_harvest"),
}
# The gallery is painted as prints with this shorter side, and shows a crop of each from here.
PRINT_SIDE = 1536
CROPS = {"neuschwanstein": (800, 400), "chenonceau": (1400, 350), "horses": (1000, 450)}
COMPARED = ("cafe_terrace_at_night", "langlois_bridge")


def save(picture: Image.Image, name: str) -> None:
    FOLDER.mkdir(exist_ok=True)
    picture.save(FOLDER / f"{name}.jpg", quality=86, optimize=True)


def main() -> None:
    mixer = StyleMixer.from_pretrained()
    styles = {x.stem: mixer.encode_style(x) for x in EXAMPLES.glob("*/*.jpg")}
    photos = {
        x.stem: mixer.encode_photo(ImageOps.fit(Image.open(x), SIZE, Image.Resampling.LANCZOS))
        for x in (EXAMPLES / "photos").iterdir()
    }

    def paint(photo: str, *paintings: str, **options: Any) -> Result:
        return mixer.stylize(photos[photo], [styles[x] for x in paintings or COMPARED], **options)

    def row(photo: str) -> Image.Image:
        """The photo above its paintings, the result beside them, and a crop at 100%."""
        source = ImageOps.fit(Image.open(EXAMPLES / f"photos/{photo}.webp"), (1023, 682))
        paintings, (left, top) = [styles[x] for x in GALLERY[photo]], CROPS[photo]
        result = mixer.stylize(source, paintings, quality="fine", content_size=PRINT_SIDE).image
        sheet = Image.new("RGB", (400 + SIZE[0] + 400, SIZE[1]), "white")
        sheet.paste(ImageOps.fit(photos[photo].canvas, (384, 252)))
        for index, name in enumerate(GALLERY[photo]):
            sheet.paste(ImageOps.fit(styles[name].canvas, (188, 252)), (196 * index, 260))
        sheet.paste(result.resize(SIZE, Image.Resampling.LANCZOS), (392, 0))
        sheet.paste(result.crop((left, top, left + 400, top + SIZE[1])), (400 + SIZE[0], 0))
        return sheet

    def compare(name: str, field: str, values: tuple[Any, ...]) -> None:
        results = {f"{field} = {x}": paint("chenonceau", **{field: x}) for x in values}
        pictures = [(label, x.image) for label, x in results.items()]
        maps = [("", x.assignment_map().convert("RGB")) for x in results.values()]
        save(contact_sheet([pictures] if field == "fusion" else [pictures, maps], 512), name)

    for photo in GALLERY:
        save(row(photo), photo)
    portrait = EXAMPLES / "portraits/astronaut.webp"
    drawn = [
        (x, mixer.stylize(portrait, styles["weeping_tree"], quality=x).image)
        for x in ("fast", "fine")
    ]
    save(contact_sheet([[("painting", styles["weeping_tree"].canvas), *drawn]], 512), "quality")
    compare("strategies", "fusion", ("region", "discrete", "blend"))
    compare("clusters", "clusters", (2, 6, 12))
    compare("matchers", "matcher", ("semantic", "attention"))
    attended = [
        (
            f"semantic_attention = {x}",
            paint("chenonceau", "the_harvest", semantic_attention=x).image,
        )
        for x in (False, True)
    ]
    save(contact_sheet([attended], 512), "semantic_attention")
    three = paint("chenonceau", "church_at_auvers", "langlois_bridge", "cafe_terrace_at_night")
    save(three.explain(), "three_styles")


if __name__ == "__main__":
    configure_process()
    main()
