"""SICD chips, through sarkit."""

import logging
from pathlib import Path

import numpy as np

from data_builder.formats.raster import Raster, check_size

logging.getLogger("jbpy").setLevel(logging.ERROR)  # it remarks on every blank NITF field


def read(path: Path) -> Raster:
    try:
        from sarkit import sicd
    except ImportError as error:
        raise ValueError("SICD needs an extra: pip install 'sarjax[sicd]'") from error
    with path.open("rb") as file, sicd.NitfReader(file) as reader:
        xml = reader.metadata.xmltree
        check_size([int(xml.findtext(f"{{*}}ImageData/{{*}}{name}")) for name in ("NumRows", "NumCols")])
        for element in xml.iter("{urn:SICD:1.2.0}*"):  # sarkit knows this version only by its corrected name
            element.tag = element.tag.replace("1.2.0", "1.2.1")
        pixels = reader.read_image()
    if pixels.dtype.names == ("amp", "phase"):
        table = {int(e.get("index")): float(e.text) for e in xml.iterfind("{*}ImageData/{*}AmpTable/{*}*")}
        return Raster(np.array([table.get(i, float(i)) for i in range(256)])[pixels["amp"]], "amplitude")
    return Raster(pixels["real"] + 1j * pixels["imag"] if pixels.dtype.names else pixels)
