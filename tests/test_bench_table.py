"""The arithmetic behind the figures that `make bench` prints."""

from bench.table import Measure, alternate, markdown

TIME, RATE = Measure("ms"), Measure("a second", more_is_better=True)


def test_contenders_take_turns_and_the_best_peer_counts():
    turns = []

    def contender(name, times, rate):
        def run():
            turns.append(name)
            return {TIME: times.pop(), RATE: rate}

        return run

    peers = {"a": contender("a", [4, 4, 4], 50), "b": contender("b", [9, 9, 1], 400)}
    rows = alternate(contender("us", [1, 2, 30], 100), peers, rounds=3)
    assert turns == ["us", "a", "b", "b", "a", "us", "us", "a", "b"]
    assert markdown(rows).splitlines()[2:] == [
        "| ms | 2.00 (1.00 to 30.00) | 4.00 (4.00 to 4.00) | 2.00x | a |",
        "| a second | 100 (100 to 100) | 400 (400 to 400) | 0.25x | b |",
    ]
