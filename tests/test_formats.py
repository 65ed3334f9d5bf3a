from functools import partial

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from data_builder import DataError
from data_builder.formats import read_amplitude
from data_builder.formats.phoenix import read_phoenix

GREY = np.random.default_rng(0).integers(0, 256, (6, 5), np.uint8)


def phoenix(amplitude, azimuth=12.5, native=0):
    fields = f"native_header_length= {native}\nEmpty= \nTargetAz= {azimuth}\n"
    fields += f"NumberOfColumns= {amplitude.shape[1]}\nNumberOfRows= {amplitude.shape[0]}\n"
    header = "\n[PhoenixHeaderVer01.05]\nPhoenixHeaderLength= {:05d}\n" + fields + "[EndofPhoenixHeader]\n"
    pixels = np.stack([amplitude, np.ones_like(amplitude)]).astype(">f4").tobytes()
    return header.format(len(header.format(0))).encode() + bytes(native) + pixels


def test_phoenix_is_read_row_by_row_after_both_headers(tmp_path):
    (tmp_path / "chip.001").write_bytes(phoenix(GREY, native=16))
    amplitude, header = read_phoenix(tmp_path / "chip.001")
    np.testing.assert_array_equal(amplitude, GREY)
    assert (header["TargetAz"], header["Empty"]) == ("12.5", "")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no Phoenix header"),
        (phoenix(GREY)[:-1], "cut short"),
        (phoenix(GREY, native=512)[:-120], "full scene"),
        (phoenix(GREY * np.nan), "not finite"),
        (phoenix(GREY).replace(b"NumberOfRows", b"Rows"), "lacks 'NumberOfRows'"),
    ],
)
def test_bad_phoenix_files_are_named_with_the_cause(tmp_path, data, cause):
    (tmp_path / "chip.001").write_bytes(data)
    with pytest.raises(DataError, match=f"chip.001.*{cause}"):
        read_phoenix(tmp_path / "chip.001")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "I;16"])
def test_grey_reads_the_same_however_it_was_saved(tmp_path, mode):
    image = (
        Image.fromarray(GREY.astype(np.uint16) * 257)
        if mode == "I;16"
        else Image.fromarray(GREY).convert(mode)
    )
    image.save(tmp_path / "chip.png")
    np.testing.assert_allclose(read_amplitude(tmp_path / "chip.png"), GREY / 255, atol=1e-6)


def test_real_phoenix_chips(real_data):
    for name, size in [("BMP2_HB03787.000", 128), ("T72_HB03787.015", 128), ("HB14931.015", 54)]:
        amplitude, header = read_phoenix(real_data / "formats" / "phoenix" / name)
        assert amplitude.shape == (size, size)
        assert 0 <= float(header["TargetAz"]) < 360
        assert abs(np.array(np.unravel_index(amplitude.argmax(), amplitude.shape)) - size / 2).max() < 20


AMPLITUDE = np.random.default_rng(1).rayleigh(size=(12, 9)).astype(np.float32)
COMPLEX = AMPLITUDE * np.exp(1j * np.arange(9, dtype=np.float32))[None]
WORDS = np.round(AMPLITUDE / AMPLITUDE.max() * 65535).astype(np.uint16)
BANDS = np.stack([AMPLITUDE[::-1], AMPLITUDE, AMPLITUDE**2])
tiff = partial(tifffile.imwrite, photometric="minisblack")


def npy(path, values):
    with path.open("wb") as file:
        np.save(file, values)


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lambda p: tiff(p, AMPLITUDE, compression="lzw"), {}),
        (lambda p: tiff(p, WORDS, byteorder=">"), {}),
        (lambda p: tiff(p, ~WORDS, photometric="miniswhite"), {}),
        (lambda p: tiff(p, COMPLEX), {"scale": "decibel"}),
        (lambda p: tiff(p, BANDS, planarconfig="separate"), {"band": 2}),
        (
            lambda p: tiff(p, BANDS.transpose(1, 2, 0), planarconfig="contig"),
            {"band": 3, "scale": "intensity"},
        ),
        (lambda p: tiff(p, 20 * np.log10(AMPLITUDE) - 30), {"scale": "decibel"}),
        (lambda p: p.write_bytes(imagecodecs.png_encode(np.dstack([WORDS] * 3))), {}),
        (lambda p: npy(p, np.sqrt(AMPLITUDE)[None]), {"scale": "root"}),
        (lambda p: savemat(p, {"complex_img": COMPLEX, "other": BANDS[0], "azimuth": 3.0}), {}),
        (lambda p: savemat(p, {"chip": AMPLITUDE, "target_name": "a long name"}), {}),
        (lambda p: p.write_bytes(phoenix(AMPLITUDE)), {"scale": "intensity"}),
    ],
)
def test_every_format_reaches_one_scale_whatever_its_name(tmp_path, write, options):
    write(tmp_path / "chip.TIF")
    found = read_amplitude(tmp_path / "chip.TIF", **options)
    np.testing.assert_allclose(found / found.max(), AMPLITUDE / AMPLITUDE.max(), atol=1e-4)


@pytest.mark.parametrize("mark", [np.nan, -9999])
def test_no_data_becomes_nan(tmp_path, mark):
    holes = AMPLITUDE < 0.5
    tiff(tmp_path / "a.tif", np.where(holes, mark, AMPLITUDE), extratags=[(42113, "s", 0, str(mark))])
    np.testing.assert_array_equal(np.isnan(read_amplitude(tmp_path / "a.tif")), holes)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda p: p.touch(), "empty"),
        (lambda p: None, "No such file"),
        (lambda p: p.write_text("notes"), "not PNG"),
        (lambda p: p.write_bytes(imagecodecs.png_encode(WORDS)[:70]), ""),
        (lambda p: npy(p, -AMPLITUDE), "negative.*--scale=decibel"),
        (lambda p: npy(p, AMPLITUDE * np.nan), "no data"),
        (lambda p: npy(p, BANDS), "3 bands differ.*--band"),
        (lambda p: npy(p, AMPLITUDE[0]), "not an image"),
        (lambda p: npy(p, np.array([print])), "objects"),
        (lambda p: savemat(p, {"a": AMPLITUDE, "b": AMPLITUDE}), "exactly one image"),
        (lambda p: Image.new("1", (2000, 900)).save(p, "png"), "scene"),
        (lambda p: tiff(p, shape=(30000, 30000), dtype="f4"), "scene"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, write, cause):
    write(tmp_path / "chip.png")
    with pytest.raises(DataError, match=f"chip.png.*{cause}"):
        read_amplitude(tmp_path / "chip.png")


def test_real_sample_and_sicd_chips(real_data):
    pytest.importorskip("sarkit")
    files = [*sorted((real_data / "formats/sicd").iterdir()), *(real_data / "formats/sample").iterdir()]
    chips = [read_amplitude(path) for path in files]
    assert [len(chip) for chip in chips] == [5, 50, 128, 128]
    assert chips[1][0, 0] == pytest.approx(abs(0.3160465 - 0.2584479j))


@pytest.mark.parametrize("form", ["RE16I_IM16I", "AMP8I_PHS8I", "AMP8I_PHS8I with a table"])
def test_sicd_integer_pixels(real_data, tmp_path, form):
    sicd = pytest.importorskip("sarkit.sicd")
    kind = form.split()[0]
    with max((real_data / "formats/sicd").iterdir()).open("rb") as file, sicd.NitfReader(file) as reader:
        metadata = reader.metadata
    image = sicd.ElementWrapper(metadata.xmltree.getroot())["ImageData"]
    image["PixelType"] = kind
    pixels = np.zeros((image["NumRows"], image["NumCols"]), sicd.PIXEL_TYPES[kind]["dtype"])
    expected = np.random.default_rng(0).integers(256, size=pixels.shape)
    if kind == "RE16I_IM16I":
        pixels["real"] = -90 * expected
        pixels["imag"] = 120 * expected
        expected = 150 * expected
    else:
        pixels["amp"] = expected
        pixels["phase"] = 77
    if "table" in form:
        image["AmpTable"] = np.arange(256.0) ** 2
        expected = expected**2
    with (tmp_path / "chip.nitf").open("wb") as file, sicd.NitfWriter(file, metadata) as writer:
        writer.write_image(pixels)
    np.testing.assert_allclose(read_amplitude(tmp_path / "chip.nitf", "decibel"), expected, rtol=1e-6)
