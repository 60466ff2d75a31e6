"""What the random programs that compare zklock with PostgreSQL's advisory locks have in common."""

# Each with how often to run it.
STATEMENTS = [
    ("BEGIN", 5),
    ("COMMIT", 2),
    ("ROLLBACK", 1),
    ("SAVEPOINT s", 4),
    ("ROLLBACK TO s", 1),
    ("RELEASE s", 1),
    ("SELECT 1 / 0", 0.5),
    ("DISCARD ALL", 0.5),
]
# Makes a call, and then catches an error.
CAUGHT = "DO $$BEGIN PERFORM {}, 1 / (random() * 0); EXCEPTION WHEN division_by_zero THEN END$$"
