"""Each format, read right or refused with the cause."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.io import savemat

from data_builder import DataError, parallel
from data_builder.formats.phoenix import read_phoenix
from data_builder.reading import Reading

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def read(path, **options):
    """Every chip of a file, as (N, H, W, bands)."""
    reading = Reading(**options)
    return np.stack(reading.all(reading.chips_in([path]), lambda chip: chip.values))


def read_amplitude(path, **options):
    ((amplitude,),) = abs(read(path, **options)).transpose(0, 3, 1, 2)
    return amplitude


def gdal(path, bands, driver="GTiff", names=(), mask=None, scale=1, offset=0, **options):
    count, height, width = bands.shape
    options = {"dtype": bands.dtype} | options
    with rasterio.open(path, "w", driver, width, height, count, **options) as file:
        file.write(bands)
        if (scale, offset) != (1, 0):
            file.scales, file.offsets = [scale] * count, [offset] * count
        for band, name in enumerate(names, 1):
            file.set_band_description(band, name)
        if mask is not None:
            file.write_mask(mask)


def matlab_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            parts = np.rec.fromarrays([array.real.T, array.imag.T], names="real,imag")
            file[name] = parts if np.iscomplexobj(array) else array.T
            file[name].attrs["MATLAB_class"] = np.bytes_("single")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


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
        (lambda p: matlab_73(p, chip=COMPLEX), {}),
        (lambda p: gdal(p, np.stack([COMPLEX.real, COMPLEX.imag])), {"scale": "iq"}),
        (lambda p: gdal(p, np.stack([COMPLEX.imag, COMPLEX.real]), names=["q_VV", "i_VV"]), {}),
        (lambda p: gdal(p, np.round(8000 * COMPLEX)[None], dtype="complex_int16", compress="lzw"), {}),
        (
            lambda p: gdal(p, np.uint16(5e3 * np.log10(AMPLITUDE[None]) + 3e4), scale=0.004, offset=-140),
            {"scale": "decibel"},
        ),
    ],
)
def test_every_format_reaches_one_scale_whatever_its_name(tmp_path, write, options):
    write(tmp_path / "chip.TIF")
    found = read_amplitude(tmp_path / "chip.TIF", **options)
    np.testing.assert_allclose(found / found.max(), AMPLITUDE / AMPLITUDE.max(), atol=1e-3)


CHIP = np.random.default_rng(2).rayleigh(size=(40, 32)).astype(np.float32)
DECIBELS = 20 * np.log10(CHIP) - 15
BORDER = np.add.outer(np.arange(40), 3 * np.arange(32)) < 36  # slanted, as at the edge of a scene
LEVELS = np.uint8(40 * CHIP + 1)


def filled(values, mark):
    return np.where(BORDER, mark, values).astype(values.dtype)[None]


def palette(path):
    gdal(path, filled(LEVELS, 255), nodata=255, photometric="palette")
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {level: (level,) * 3 for level in range(256)})


def sidecar_mask(path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        gdal(path, filled(CHIP, 7), mask=~BORDER)
    assert path.with_name(f"{path.name}.msk").exists()


def sidecar_no_data(path):
    tiff(path, filled(CHIP, 7)[0])
    band = '<PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand>'
    path.with_name(f"{path.name}.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")


@pytest.mark.parametrize(
    ("write", "scale"),
    [
        *[
            (lambda p, v=v: gdal(p, filled(CHIP, v), nodata=v), "amplitude")
            for v in (np.nan, -3.4e38, 3.4e38, 65535.0)
        ],
        *[(lambda p, v=v: npy(p, filled(CHIP, v)), "amplitude") for v in (np.inf, -3.4e38, -9999, 0)],
        *[(lambda p, v=v: npy(p, filled(DECIBELS, v)), "decibel") for v in (0, -9999)],
        (lambda p: gdal(p, filled(DECIBELS, 3), mask=~BORDER), "decibel"),
        (lambda p: Image.fromarray(np.dstack([LEVELS, np.uint8(255 * ~BORDER)])).save(p, "png"), "amplitude"),
        (palette, "amplitude"),
        (sidecar_mask, "amplitude"),
        (sidecar_no_data, "amplitude"),
    ],
)
def test_no_data_becomes_nan(tmp_path, write, scale):
    write(tmp_path / "a #1?.tif")
    np.testing.assert_array_equal(np.isnan(read_amplitude(tmp_path / "a #1?.tif", scale=scale)), BORDER)


def test_dark_ground_and_a_cut_out_object_are_no_border(tmp_path):
    disc = np.hypot(*np.mgrid[-20:20, -16:16]) < 9
    for chip in (np.uint8(CHIP), CHIP * disc):
        npy(tmp_path / "a.npy", chip)
        assert np.isfinite(read(tmp_path / "a.npy")).all()


def test_hot_pixels_go_and_a_bright_point_stays(tmp_path):
    hot = LEVELS.astype(np.uint16)
    hot[3, 4] = hot[39, 0] = 65535
    npy(tmp_path / "hot.npy", hot)
    assert read_amplitude(tmp_path / "hot.npy").max() == pytest.approx(LEVELS.max() / 65535)
    point = CHIP + 1e3 * np.float32(abs(np.outer(*(np.sinc((np.arange(n) - 9) / 1.2) for n in CHIP.shape))))
    npy(tmp_path / "point.npy", point)
    np.testing.assert_array_equal(read_amplitude(tmp_path / "point.npy"), point)


def test_slightly_negative_pixels_are_zero(tmp_path):
    denoised = CHIP**2 - np.percentile(CHIP**2, 15)
    npy(tmp_path / "a.npy", denoised)
    np.testing.assert_allclose(
        read_amplitude(tmp_path / "a.npy", scale="intensity") ** 2, denoised.clip(0), rtol=1e-5
    )


PARTS = np.random.default_rng(3).normal(0, 90, (2, 64, 64)).astype(np.float32)


@pytest.mark.parametrize(
    ("values", "options", "advice"),
    [
        (PARTS, {}, "give --scale=iq"),
        (PARTS / 1000, {"scale": "decibel"}, "give --scale=iq"),
        (PARTS, {"band": 1}, "both bands of a pair"),
        (PARTS, {"band": 1, "scale": "decibel"}, "both bands of a pair"),
        (DECIBELS, {"scale": "intensity"}, "give --scale=decibel"),
        (DECIBELS + 20, {}, "give --scale=decibel"),
        (CHIP / 100, {"scale": "decibel"}, "look linear"),
        (CHIP * 300, {"scale": "decibel"}, "look linear"),
        (np.uint16(CHIP * 100), {"scale": "decibel"}, "look linear"),
        (abs(PARTS), {"scale": "iq"}, "look linear"),
        (np.int16(100 * DECIBELS), {}, "fit no scale"),
        ((CHIP - CHIP.mean()) / CHIP.std(), {}, "standardised"),
    ],
)
def test_advice_fits_the_values(tmp_path, values, options, advice):
    npy(tmp_path / "a.npy", values)
    with pytest.raises(DataError, match=f"a.npy.*cannot be --scale.*{advice}"):
        read(tmp_path / "a.npy", **options)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_orientation_is_applied(tmp_path, orientation, suffix):
    image = Image.fromarray(LEVELS)
    exif = image.getexif()
    exif[274] = orientation
    image.save(tmp_path / f"a.{suffix}", exif=exif, quality=100) if suffix != "tif" else tiff(
        tmp_path / "a.tif", LEVELS, extratags=[(274, "H", 1, orientation)]
    )
    np.testing.assert_allclose(
        255 * read_amplitude(tmp_path / f"a.{suffix}"), ImageOps.exif_transpose(image), atol=2.1
    )


@pytest.mark.parametrize("options", [{"subfiletype": 1}, {}])
@pytest.mark.parametrize("form", [{}, {"bigtiff": True, "byteorder": ">"}])
def test_a_thumbnail_is_passed_over(tmp_path, options, form):
    with tifffile.TiffWriter(tmp_path / "a.tif", **form) as file:
        file.write(CHIP[::4, ::4], **options)
        file.write(CHIP)
    np.testing.assert_array_equal(read_amplitude(tmp_path / "a.tif"), CHIP)


def pages(path, chips):
    with tifffile.TiffWriter(path) as file:
        for chip in chips:
            file.write(
                chip.squeeze(), photometric="minisblack", planarconfig="contig" if chip.shape[2] > 1 else None
            )


STACKS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, chips: np.save(path, np.asfortranarray(chips)),
    "first.npy": lambda path, chips: np.save(path, chips.transpose(0, 3, 1, 2)),
    "a.npz": lambda path, chips: np.savez_compressed(path, x=chips, y=np.ones((len(chips), 17))),
    "a.h5": lambda path, chips: hdf5(path, **{"group/chips": chips, "label": np.ones((len(chips), 17))}),
    "a.tif": pages,
    "a.mat": lambda path, chips: savemat(path, {"chips": chips.transpose(1, 2, 3, 0)}),
    "b.mat": lambda path, chips: matlab_73(path, chips=chips.transpose(1, 2, 3, 0)),
}


@pytest.mark.parametrize("name", STACKS)
@settings(max_examples=8)
@given(st.integers(5, 7), st.integers(8, 20), st.integers(8, 20), st.integers(1, 3), st.booleans())
def test_any_stack_comes_back_whole(tmp_path_factory, name, count, height, width, bands, phase):
    rng = np.random.default_rng(0)
    chips = rng.uniform(1, 2, (count, height, width, bands)).astype(np.float32)
    chips = chips * np.exp(1j * chips[::-1]) if phase else chips
    path = tmp_path_factory.mktemp("stack") / name
    STACKS[name](path, chips)
    np.testing.assert_array_equal(read(path), chips)
    names = [path.with_name(f"{name}[{index}]") for index in (3, 0)]
    np.testing.assert_array_equal(Reading().all(names, lambda chip: chip.values), chips[[3, 0]])


CHIPS = {
    "a.tif": gdal,
    "a.img": partial(gdal, driver="ENVI"),
    "a.ntf": partial(gdal, driver="NITF"),
    "a.npy": np.save,
    "a.npz": lambda path, bands: np.savez(path, **dict(zip(["hh", "hv", "vh", "vv"], bands, strict=False))),
    "a.mat": lambda path, bands: savemat(path, dict(zip(["hh", "hv", "vh", "vv"], bands, strict=False))),
    "4.mat": lambda path, bands: savemat(path, dict(zip("abcd", bands, strict=False)), format="4"),
    "73.mat": lambda path, bands: matlab_73(path, **dict(zip("abcd", bands, strict=False))),
}


@pytest.mark.parametrize("name", CHIPS)
@settings(max_examples=8)
@given(st.integers(5, 20), st.integers(5, 20), st.integers(1, 4))
def test_any_chip_comes_back_with_its_bands_and_gain(tmp_path_factory, name, height, width, count):
    bands = np.random.default_rng(0).uniform(100, 200, (count, height, width)).astype(np.float32)
    path = tmp_path_factory.mktemp("chip") / name
    CHIPS[name](path, bands)
    np.testing.assert_array_equal(read(path)[0], bands.transpose(1, 2, 0))
    np.testing.assert_array_equal(read_amplitude(path, band=count), bands[-1])


def test_a_flag_settles_chips_against_bands(tmp_path):
    stack = np.random.default_rng(0).uniform(1, 2, (40, 32, 32))
    np.save(tmp_path / "many.npy", stack)
    np.save(tmp_path / "few.npy", stack[:3])
    pages(tmp_path / "few.tif", stack[:3, ..., None])
    np.savez(tmp_path / "two.npz", train=stack[:20], test=stack[20:])
    assert read(tmp_path / "many.npy", band=1).shape == (40, 32, 32, 1)
    assert read(tmp_path / "few.npy").shape == read(tmp_path / "few.tif", axes="CHW").shape == (1, 32, 32, 3)
    assert read(tmp_path / "few.tif").shape == read(tmp_path / "few.npy", axes="nhw").shape == (3, 32, 32, 1)
    with pytest.raises(DataError, match=r"test \(20, 32, 32\), train.*--variable"):
        read(tmp_path / "two.npz")
    assert read(tmp_path / "two.npz", variable="train").shape == (20, 32, 32, 1)


def test_a_chip_opens_no_file_but_its_own(tmp_path):
    """The other file would read well, so a reader that followed a reference would succeed, or be masked."""
    gdal(tmp_path / "other.tif", np.uint8(255 * ~BORDER[None]))
    source = f"<SimpleSource><SourceFilename>{tmp_path}/other.tif</SourceFilename></SimpleSource>"
    flags = '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
    band = f'<VRTRasterBand band="1">{source}</VRTRasterBand>'
    vrt = f'<VRTDataset rasterXSize="32" rasterYSize="40">{flags}{band}</VRTDataset>'
    gdal(tmp_path / "masked.tif", CHIP[None])
    gdal(tmp_path / "raw.img", CHIP[None], "ENVI")
    for name in ("virtual.tif", "masked.tif.msk", "raw.img"):
        (tmp_path / name).write_text(vrt)
    hdf5(tmp_path / "other.h5", chip=CHIP)
    hdf5(tmp_path / "link.h5", chip=h5py.ExternalLink(tmp_path / "other.h5", "chip"))
    with h5py.File(tmp_path / "external.h5", "w") as file:
        file.create_dataset("chip", (8, 8), "u1", external=[(tmp_path / "other.tif", 0, 64)])
    for name in ("virtual.tif", "masked.tif", "raw.img", "link.h5", "external.h5"):
        with pytest.raises(DataError, match=name):
            read(tmp_path / name)


def test_oversized_headers_are_refused_under_a_memory_cap(tmp_path):
    side = 10**5
    tiff(tmp_path / "a.tif", shape=(side, side), dtype="f4", bigtiff=True)
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (side**2, 64, 64)}
        )
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("chips", (side**2, 64, 64), "f4", chunks=(1, 64, 64))
    gdal(tmp_path / "a.img", CHIP[None], "ENVI")
    header = tmp_path / "a.hdr"
    header.write_text(header.read_text().replace("= 32", f"= {side}").replace("= 40", f"= {side}"))
    (tmp_path / "a.000").write_bytes(phoenix(GREY).replace(b"Rows= 6", b"Rows= 999999999"))
    script = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))\n"
    script += "import sys, pathlib; from data_builder.reading import Reading\n"
    script += "for _, result in Reading().stream(map(pathlib.Path, sys.argv[1:]), len): print(result)"
    files = [tmp_path / f"a.{suffix}" for suffix in ("tif", "npy", "h5", "img", "000")]
    lines = subprocess.check_output([sys.executable, "-c", script, *files], cwd=ROOT, text=True)
    assert lines.count("cannot be read as a chip") == 5 == len(lines.splitlines()) and "alloc" not in lines


@settings(max_examples=300)
@given(
    st.integers(0, 170), st.integers(0, 9), st.binary(max_size=6) | st.sampled_from([b"-", b"9" * 30, b"\n"])
)
def test_a_damaged_phoenix_file_is_read_or_refused(tmp_path_factory, at, length, junk):
    path = tmp_path_factory.getbasetemp() / "fuzzed.000"
    whole = phoenix(GREY)
    path.write_bytes(whole[:at] + junk + whole[at + length :])
    with suppress(DataError):
        assert read_phoenix(path)[0].min() >= 0


def test_the_reported_misreadings(real_data):
    def found(name, **options):
        return read(real_data / "misread" / name, **options)

    for name, options in (
        ("iq_bands/iq.tif", {"scale": "iq"}),
        ("gdal_scale_offset/db_i16_x100.tif", {"scale": "decibel"}),
        ("cint16_predictor/cint16_pred.tif", {}),
        ("sicd_old/v0_5_0.nitf", {}),
        ("sicd_old/v1_0_0.nitf", {}),
    ):
        right = np.load((real_data / "misread" / name).parent / "right/amplitude.npy")
        amplitude = abs(found(name, **options)).squeeze()
        np.testing.assert_allclose(amplitude / amplitude.max(), right / right.max(), atol=1e-3)
    for path in (real_data / "misread").glob("[nz]*/*.tif"):
        assert np.isnan(read(path, scale="decibel" if "db" in path.name else "amplitude")).sum() == 1024
    assert found("denoised_negative/denoised.tif", scale="intensity").min() == 0
    assert found("envi/Sigma0_VV.img", scale="intensity").shape == (1, 64, 64, 1)
    assert (found("quad_pol_mat/quad.mat").shape, found("quad_pol_mat/quad.mat").dtype) == (
        (1, 64, 64, 4),
        "c8",
    )
    assert (found("stacks/chips.npy").shape, found("stacks/training.h5", scale="iq").shape) == (
        (40, 32, 32, 1),
        (4, 32, 32, 4),
    )
    assert found("../formats/iq/Cargo_x25277_y9768.tif", scale="iq").shape == (1, 53, 53, 2)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda p: p.touch(), "empty"),
        (lambda p: None, "No such file"),
        (lambda p: p.write_text("notes"), "not PNG"),
        (lambda p: p.write_bytes(imagecodecs.png_encode(WORDS)[:70]), ""),
        (lambda p: npy(p, 20 * np.log10(AMPLITUDE) - 9), "cannot be --scale=amplitude.*--scale=decibel"),
        (lambda p: npy(p, AMPLITUDE * np.nan), "no data"),
        (lambda p: npy(p, np.ones((9, 20, 20))), "--axes=NHW for 9 chip.*--axes=CHW for 1 chip"),
        (lambda p: npy(p, AMPLITUDE[0]), "not an image"),
        (lambda p: npy(p, np.array([print])), "objects"),
        (lambda p: savemat(p, {"a": AMPLITUDE, "b": AMPLITUDE.T}), "several images.*--variable"),
        (lambda p: Image.new("1", (2000, 900)).save(p, "png"), "scene"),
        (lambda p: tiff(p, shape=(30000, 30000), dtype="f4"), "scene"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, write, cause):
    write(tmp_path / "chip.png")
    with pytest.raises(DataError, match=f"chip.png.*{cause}"):
        read_amplitude(tmp_path / "chip.png")


def test_real_sample_and_sicd_chips(real_data):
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
    np.testing.assert_allclose(read_amplitude(tmp_path / "chip.nitf", scale="decibel"), expected, rtol=1e-5)


def test_files_read_in_other_processes_keep_their_order_errors_and_working_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "LOT", 2)
    monkeypatch.setattr(parallel, "WORTH_SECONDS", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    names = [Path(f"{number}.npy") for number in range(12)]
    for offset in (1, 50):  # the second folder meets processes that started in the first
        (tmp_path / str(offset)).mkdir()
        monkeypatch.chdir(tmp_path / str(offset))
        for number, name in enumerate(names):
            np.save(name, np.full((8, 8), offset + number, np.float32))
        levels, processes = zip(
            *Reading().all(names, lambda chip: (chip.values.max(), os.getpid())), strict=True
        )
        assert levels == tuple(range(offset, offset + 12))
        assert processes[0] == os.getpid() != processes[-1]
    names[-1].write_bytes(b"")
    with pytest.raises(DataError, match=r"^11\.npy cannot be read as a chip: it is empty"):
        Reading().pixels(names)


def test_a_grey_jpeg_reads_as_pillow_reads_it_and_is_refused_if_cut_short(tmp_path):
    path = tmp_path / "chip.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(70, 90), dtype=np.uint8)).save(path)
    with Image.open(path) as image:
        expected = np.asarray(image) / np.float32(255)
    whole = path.read_bytes()
    for data in (whole, whole + b"\0\0"):
        path.write_bytes(data)
        np.testing.assert_array_equal(read_amplitude(path), expected)
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(DataError, match="truncated"):
        read(path)
