"""Breaks real servers under load, and checks what the clients saw.

run.py drives it: nemesis.py breaks what network.py wires up, workload.py writes a history, and
checker.py judges that. pauses.py and outages.py measure what single faults cost.
"""
