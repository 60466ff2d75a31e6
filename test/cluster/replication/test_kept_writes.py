"""A kept ticket hides no write from the next holder."""

from support.kept import keep
from support.stopped_links import WRITE, start_held_up


def test_a_subscriber_sees_what_was_written_under_a_kept_ticket(upstream, replicate, queue):
    replica, link = replicate("subscriber")
    writer = upstream.connect()
    tickets = keep(writer, queue, "k")
    link.cut()

    for _ in range(5):
        writer.sql(WRITE)
    assert queue("k") == tickets
    reader = start_held_up(replica)
    link.heal()

    assert reader.value() == 5
