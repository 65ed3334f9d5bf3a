"""TIFF and GeoTIFF. GDAL reads the pixels; Pillow lists the pages, whose kind and orientation GDAL hides."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from data_builder.formats import gdal
from data_builder.formats.arrays import USUAL_BANDS
from data_builder.formats.raster import Contents, Layout, Raster, check_size, upright

_REDUCED_OR_MASK = 0b101  # of the tag NewSubfileType
THUMBNAIL = 2  # of two pages, one is a thumbnail if the other is at least this many times as wide and as high


class Page(NamedTuple):
    prefix: str  # its name for GDAL; empty for the file's first
    height: int
    width: int
    orientation: int


@contextmanager
def open_chips(path: Path, layout: Layout) -> Iterator[Contents]:
    pages = _pages(path)
    few = layout.has_bands and len(pages) <= USUAL_BANDS
    pages_are_bands = "N" not in layout.axes if layout.axes else few

    def read(index: int) -> Raster:
        page = pages[index]
        with gdal.opened(path, "GTiff", page.prefix) as dataset:
            raster = upright(gdal.read_raster(dataset), page.orientation)
        return raster._replace(once_ignored="first page, a thumbnail") if pages[0].prefix else raster

    def read_all(_: int) -> Raster:
        if len({(page.height, page.width) for page in pages}) > 1:
            raise ValueError("its pages differ in size, so they are not bands; give --axes=NHW for chips")
        check_size(pages[0].height, pages[0].width, len(pages))
        rasters = [read(index) for index in range(len(pages))]
        return rasters[0]._replace(values=np.ma.dstack([raster.values for raster in rasters]), band_names=())

    yield Contents(1, read_all) if pages_are_bands and len(pages) > 1 else Contents(len(pages), read)


def _pages(path: Path) -> list[Page]:
    """The full images: not overviews, masks or a thumbnail."""
    pages: list[Page] = []
    seen: set[int] = set()
    with path.open("rb") as file:
        start = file.read(16)
        big = b"+" in start[2:4]
        tags = ImageFileDirectory_v2(b"II+\0" + start[4:] if big else start[:8], prefix=start[:2])
        while tags.next and tags.next not in seen:
            prefix = f"GTIFF_DIR:off:{tags.next}:" if seen else ""
            seen.add(file.seek(tags.next))
            tags.load(file)
            if Tag.ImageWidth not in tags or Tag.ImageLength not in tags:
                raise ValueError("it is cut short or damaged: a page has no size")
            if not tags.get(Tag.NewSubfileType, 0) & _REDUCED_OR_MASK:
                pages.append(
                    Page(prefix, tags[Tag.ImageLength], tags[Tag.ImageWidth], tags.get(Tag.Orientation, 1))
                )
    if not pages:
        raise ValueError("it holds no full image")
    if len(pages) == 2:
        small, large = sorted(pages, key=lambda page: page.width)
        if THUMBNAIL * small.width <= large.width and THUMBNAIL * small.height <= large.height:
            return [large]
    return pages
