"""The card, on a page that prints at its true size on both A4 and Letter."""

import io

from PIL import Image, ImageDraw, ImageFont

from perbite_core.geometry.marker import CARD_MM, card

_PX_PER_MM = 20
_PAGE_MM = (190, 250)
_ADVICE = f"""PerBite scale card

Print at 100% ("actual size"), never "fit to page".
Check that the square's sides measure {CARD_MM} mm.
Cut along them, and glue the card to something stiff.
Lay it flat on the table or tray, beside the dishes."""


def marker_pdf() -> bytes:
    page = Image.new("L", [side * _PX_PER_MM for side in _PAGE_MM], 255)
    left, top = (_PAGE_MM[0] - CARD_MM) * _PX_PER_MM // 2, 90 * _PX_PER_MM
    page.paste(Image.fromarray(card(_PX_PER_MM)), (left, top))
    pen, side = ImageDraw.Draw(page), CARD_MM * _PX_PER_MM
    pen.rectangle((left - 2, top - 2, left + side + 1, top + side + 1), outline=0, width=4)
    font = ImageFont.load_default(4 * _PX_PER_MM)
    pen.multiline_text((left, 35 * _PX_PER_MM), _ADVICE, 0, font, spacing=2 * _PX_PER_MM)
    buffer = io.BytesIO()
    bilevel = page.convert("1", dither=Image.Dither.NONE)
    bilevel.save(buffer, "PDF", resolution=25.4 * _PX_PER_MM, title="PerBite scale card")
    return buffer.getvalue()
