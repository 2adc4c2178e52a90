"""Font selection for figures."""

import functools
import os
from pathlib import Path

import matplotlib
from matplotlib.font_manager import fontManager

FULL_FONT = "DejaVu Sans"
SUBSET_FONT = "AugbenchSans"
# Latin letters and the symbols that the report generates. Others come from the full font.
SUBSET_CODE_POINTS = [*range(0x20, 0x7F), *range(0xA0, 0x100), *map(ord, "−–…←→≤≥")]
# matplotlib's bundled font has no Chinese, Japanese or Korean glyphs.
CJK_FONTS = (
    *("Noto Sans CJK JP", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "PingFang SC"),
    *("Hiragino Sans", "WenQuanYi Zen Hei", "Arial Unicode MS"),
)


@functools.cache
def load_fonts() -> list[str]:
    """Register the subset font and return the installed font families in order of preference.

    Every PDF embeds a subset of its font, and subsetting the full font takes longer than rendering.
    """
    path = Path(matplotlib.get_cachedir(), f"{SUBSET_FONT}-{matplotlib.__version__}.ttf")
    try:
        if not path.exists():
            _write_subset_font(path)
        fontManager.addfont(path)
    except OSError, RuntimeError:
        pass  # The full font renders identically.
    installed_fonts = set(fontManager.get_font_names())
    return [font for font in (SUBSET_FONT, FULL_FONT, *CJK_FONTS) if font in installed_fonts]


def _write_subset_font(path: Path) -> None:
    from fontTools import subset

    options = subset.Options(legacy_kern=True, hinting=False, glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    font = subset.load_font(
        Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), options
    )
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=SUBSET_CODE_POINTS)
    subsetter.subset(font)
    # Name IDs of the family, style, full name and PostScript name.
    names = {1: SUBSET_FONT, 2: "Regular", 4: SUBSET_FONT, 6: SUBSET_FONT}
    for record in font["name"].names:
        record.string = names.get(record.nameID, record.string)
    # Replace atomically, because other workers may be writing the same file.
    font.save(temporary_path := path.with_suffix(f".{os.getpid()}"))
    font.close()
    temporary_path.replace(path)
