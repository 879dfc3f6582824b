"""Lays labelled pictures out in rows."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

GAP = 8
LABEL_HEIGHT = 22


def contact_sheet(rows: Sequence[Sequence[tuple[str, Image.Image]]], cell: int) -> Image.Image:
    """Each picture is fitted into a `cell`-pixel square, under its label."""
    fitted = [[(text, fit(x, cell)) for text, x in row] for row in rows]
    heights = [max(x.height for _, x in row) + LABEL_HEIGHT + GAP for row in fitted]
    width = max(map(len, rows)) * (cell + GAP) + GAP
    sheet = Image.new("RGB", (width, sum(heights) + GAP), "white")
    font = ImageFont.load_default(14)
    top = GAP
    for row, height in zip(fitted, heights, strict=True):
        for column, (text, picture) in enumerate(row):
            left = GAP + column * (cell + GAP)
            label = Image.new("RGB", (cell, LABEL_HEIGHT), "white")
            ImageDraw.Draw(label).text((0, 2), text, "black", font)
            sheet.paste(label, (left, top))
            sheet.paste(picture, (left, top + LABEL_HEIGHT), picture.convert("RGBA"))
        top += height
    return sheet


def fit(picture: Image.Image, cell: int) -> Image.Image:
    """Unlike `ImageOps.contain`, this leaves the thinnest strip a pixel wide."""
    width, height = (max(round(x * cell / max(picture.size)), 1) for x in picture.size)
    return picture.resize((width, height))
