from experiments import progress
from experiments.progress import Progress, Size


def test_time_left_follows_the_pace_early_stopping_and_overlap(monkeypatch, capsys):
    clock = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    tracker = Progress({"small": Size("pretext", 10, 6), "large": Size("pretext", 20, 6)})
    clock[0] = 10
    tracker.epoch("small", "one", 10)
    tracker.finish("small", "stopped", 10)
    clock[0] = 15
    tracker.epoch("large", "beside it", 20)
    assert capsys.readouterr().err.splitlines() == [
        "[0/2, 0:00:10, up to 0:02:50 left] small: one",
        "[1/2, 0:00:10, up to 0:02:00 left] small: stopped",
        "[1/2, 0:00:15, up to 0:00:50 left] large: beside it",
    ]
