from experiments import progress
from experiments.progress import Job, Progress


def test_time_left_follows_the_pace_and_early_stopping(monkeypatch, capsys):
    clock = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    small, large = Job("small", "pretext", 10, 6), Job("large", "pretext", 20, 6)
    tracker = Progress([small, large])
    clock[0] = 10
    tracker.epoch(small, "one")
    tracker.finish(small, "stopped")
    assert capsys.readouterr().err.splitlines() == [
        "[0/2, 0:00:10, up to 0:02:50 left] small: one",
        "[1/2, 0:00:10, up to 0:02:00 left] small: stopped",
    ]
