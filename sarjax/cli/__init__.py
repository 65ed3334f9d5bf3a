"""Classify your own SAR chips from few labels."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

import sarjax

# Nothing slow is imported until a command runs, so that help comes at once.
ABOUT = {
    "label": "label chips in your browser, with a model that learns as you go",
    "suggest": "choose the chips most worth labelling, and draw them on a contact sheet",
    "fit": "train a model on a label table or on class folders",
    "predict": "classify chips, and say which are unlike the training classes",
    "evaluate": "score a model on labelled chips, and write a report",
    "embed": "write the features of chips",
}


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("is empty")
    return Path(text).expanduser()


def _whole(low: int, high: int = 2**31 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return parse


def _bands(text: str) -> tuple[int, ...] | None:
    return None if text == "all" else tuple(map(_whole(1), text.split(",")))


def _add_reading_flags(add: Callable[..., object], has_model: bool) -> None:
    """A flag that is left out is not among the arguments, so that a model's own setting can stand."""
    usual = "as in training" if has_model else "amplitude"
    about = f"amplitude, intensity, decibel, root or iq, for files that do not say ({usual})"
    add("--scale", default=argparse.SUPPRESS, help=about)
    usual = "as in training" if has_model else "all"
    about = f"the bands to read, counting from 1, such as 1,2; or all ({usual})"
    add("--band", type=_bands, default=argparse.SUPPRESS, help=about)
    about = "an array's axes, where its shape leaves them in doubt: NHW, CHW, NHWC and so on"
    add("--axes", default=argparse.SUPPRESS, help=about)
    about = "the array to read from MATLAB, HDF5 or .npz files; several, such as vv,vh, are bands"
    add("--variable", type=lambda text: text.split(","), default=argparse.SUPPRESS, help=about)
    about = "read only the files that match, such as '*_vv.tif'; it may be given again"
    add("--include", action="append", default=[], metavar="PATTERN", help=about)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("sarjax", description=__doc__, epilog="sarjax COMMAND --help says more.")
    parser.add_argument("--version", action="version", version=sarjax.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    label, suggest, fit, predict, evaluate, embed = (
        commands.add_parser(name, help=about, description=f"{about.capitalize()}.").add_argument
        for name, about in ABOUT.items()
    )
    label("chips", type=_path, metavar="CHIPS", help="a folder of chips")
    label("--labels", type=_path, default="labels.csv", help="the table to start or add to (labels.csv)")
    label(
        "--out", type=_path, metavar="MODEL", help="the model file to finish with (the table's name, .model)"
    )
    label("--predictions", type=_path, help="the pool's predictions (the table's name, -predictions.csv)")
    label("--port", type=_whole(0, 65535), default=0, help="on 127.0.0.1; left out, any that is free")
    label("--no-browser", action="store_true", help="only print the page's address")
    suggest("chips", type=_path, metavar="CHIPS", help="a folder of chips")
    suggest("--count", type=_whole(1), default=15, help="how many to add (15); take more than your classes")
    suggest("--out", type=_path, default="labels.csv", help="the table to start or add to (labels.csv)")
    fit("chips", type=_path, metavar="CHIPS", help="a folder of chips with --labels, else of class folders")
    fit("--labels", type=_path, help="a table of path,label; chips with no label are the pool")
    fit(
        "--unlabeled", "--unlabelled", type=_path, action="append", default=[], help="more chips for the pool"
    )
    fit("--out", type=_path, required=True, metavar="MODEL", help="the model file to write")
    fit("--method", default="auto", help="auto (the default), chain, pretrained, pretext, simclr and so on")
    fit("--head", help="any head of the experiments; left out, the method's best")
    for add in (label, suggest, fit):
        add("--backbone", help="a DINOv2 model to add, such as facebook/dinov2-small, or a folder with one")
        add("--epochs", type=_whole(1), help="the most that the method trains")
        add(
            "--precision", choices=("float32", "bfloat16"), help="of the products; left out, the method's own"
        )
        add("--seed", type=_whole(0), default=0)
        _add_reading_flags(add, has_model=False)
        add("--window", type=_whole(1), help="the side to keep, in pixels; left out, enough for the objects")
    for add in (predict, evaluate, embed):
        add("model", type=_path, metavar="MODEL")
        _add_reading_flags(add, has_model=True)
        about = "multiplies the amplitudes, for chips on another gain than the training chips (1)"
        add("--gain", type=float, default=argparse.SUPPRESS, help=about)
    evaluate(
        "chips", type=_path, metavar="CHIPS", help="a folder of chips with --labels, else of class folders"
    )
    evaluate("--labels", type=_path, help="a table of path,label")
    evaluate(
        "--out", type=_path, default="evaluation", metavar="DIR", help="the folder to write (evaluation)"
    )
    for add, out in ((predict, "predictions.csv"), (embed, "features.npz")):
        add("paths", type=_path, nargs="+", metavar="PATH", help="files and folders of chips")
        add("--out", type=_path, default=out, help=f"the file to write ({out})")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 if some files were unreadable, and 2 if nothing could be done."""
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not stop us
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "8")  # or its idle threads spin on cores that XLA needs
    import_module("sarjax.runtime").configure()
    try:
        return import_module(f"sarjax.cli.{arguments.command}").run(arguments)
    except sarjax.USERS_ERRORS as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted. Earlier files are unchanged.", file=sys.stderr)
        return 130
