import numpy as np
import pytest
from PIL import Image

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
