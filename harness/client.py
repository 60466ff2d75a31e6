"""Talks to one backend, with a deadline on every call.

It drives libpq itself, since psycopg's cursors block, and drop the SQLSTATE of a FATAL error.
"""

import contextlib
import select
import time
from datetime import timedelta
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.errors import Diagnostic

from .wait import PATIENCE

Row = tuple[Any, ...]

CONNECTION_FAILURE = "08006"


class SqlError(Exception):
    """An error or a notice from the server, or the loss of the connection."""

    def __init__(
        self, severity: str, sqlstate: str, message: str, detail: str = "", hint: str = ""
    ) -> None:
        super().__init__(" ".join(filter(None, [f"{severity} {sqlstate}:", message, detail, hint])))
        self.severity = severity
        self.sqlstate = sqlstate
        self.message = message
        self.detail = detail
        self.hint = hint

    @staticmethod
    def of(report: Diagnostic) -> "SqlError":
        return SqlError(
            report.severity_nonlocalized or "FATAL",
            report.sqlstate or CONNECTION_FAILURE,
            report.message_primary or "connection lost",
            report.message_detail or "",
            report.message_hint or "",
        )


class Pending:
    """A statement that was sent, and whose answer may not have come yet."""

    def __init__(self, connection: psycopg.Connection[Row], statement: str) -> None:
        self._connection = connection
        self._statement = statement
        self._rows: list[Row] = []
        self._error: SqlError | None = None
        self._finished = False
        try:
            connection.pgconn.send_query(statement.encode())
        except psycopg.OperationalError as error:
            self._lose(error)

    def done(self, within: float = 0) -> bool:
        """Tell whether the statement has ended, well or badly, waiting up to `within` seconds."""
        deadline = time.monotonic() + within
        pgconn = self._connection.pgconn
        try:
            while not self._finished:
                if not pgconn.is_busy():
                    self._take(pgconn.get_result())
                elif _readable(pgconn.socket, deadline):
                    pgconn.consume_input()
                else:
                    break
        except psycopg.OperationalError as error:
            self._lose(error)
        return self._finished

    def rows(self, within: float = PATIENCE) -> list[Row]:
        """Wait for the last statement's rows, or raise its error."""
        if not self.done(within):
            raise TimeoutError(f"waited {within:g} s for: {self._statement[:200]}")
        if self._error:
            raise self._error
        return self._rows

    def value(self, within: float = PATIENCE) -> Any:
        ((value,),) = self.rows(within)
        return value

    def granted(self, within: float = PATIENCE) -> bool:
        """Tell whether a lock call or a try got its lock in time, or raise its error."""
        return self.done(within) and self.value() is not False

    def _take(self, result: pq.abc.PGresult | None) -> None:
        if result is None:
            self._finished = True
        elif result.status == pq.ExecStatus.FATAL_ERROR:
            self._error = self._error or SqlError.of(Diagnostic(result))
        else:
            loader = Transformer(self._connection)
            loader.set_pgresult(result)
            self._rows = loader.load_rows(0, result.ntuples, tuple)

    def _lose(self, cause: Exception) -> None:
        self._error = self._error or SqlError("FATAL", CONNECTION_FAILURE, str(cause))
        self._finished = True


class Client:
    """A connection in autocommit mode. Parameters (%s) are sent as literals, as people type them.

    The lock methods take `xact` and `shared`, which pick the member of the function family.
    """

    def __init__(self, conninfo: str) -> None:
        self._connection = psycopg.connect(conninfo, autocommit=True, client_encoding="UTF8")
        self._connection.pgconn.nonblocking = 0
        self._quoter = psycopg.ClientCursor(self._connection)
        self.pid = self._connection.info.backend_pid
        self.notices: list[SqlError] = []
        self._connection.add_notice_handler(lambda r: self.notices.append(SqlError.of(r)))

    def start(self, statement: str, *parameters: object) -> Pending:
        if parameters:
            statement = self._quoter.mogrify(statement, parameters)
        return Pending(self._connection, statement)

    def sql(self, statement: str, *parameters: object) -> list[Row]:
        return self.start(statement, *parameters).rows()

    def value(self, statement: str, *parameters: object) -> Any:
        return self.start(statement, *parameters).value()

    def start_lock(self, name: str, *, xact: bool = False, shared: bool = False) -> Pending:
        return self.start(f"SELECT zk_{_variant(xact, shared)}(%s)", name)

    def lock(self, name: str, *, xact: bool = False, shared: bool = False) -> None:
        self.start_lock(name, xact=xact, shared=shared).rows()

    def start_try_lock(
        self,
        name: str,
        timeout: timedelta | int | str | None = None,
        *,
        xact: bool = False,
        shared: bool = False,
    ) -> Pending:
        function = f"zk_try_{_variant(xact, shared)}"
        if timeout is None:
            return self.start(f"SELECT {function}(%s)", name)
        return self.start(f"SELECT {function}(%s, %s)", name, timeout)

    def try_lock(
        self,
        name: str,
        timeout: timedelta | int | str | None = None,
        *,
        xact: bool = False,
        shared: bool = False,
    ) -> bool:
        return bool(self.start_try_lock(name, timeout, xact=xact, shared=shared).value())

    def unlock(self, name: str, *, shared: bool = False) -> bool:
        return bool(self.value(f"SELECT zk_un{_variant(False, shared)}(%s)", name))

    def token(self, name: str) -> int:
        return int(self.value("SELECT zk_token(%s)", name))

    def cancel(self) -> None:
        self._connection.cancel()

    def termination(self, within: float = PATIENCE) -> SqlError:
        """Wait until the server ends this idle connection, and return the reason that it gave."""
        deadline = time.monotonic() + within
        pgconn = self._connection.pgconn
        with contextlib.suppress(psycopg.OperationalError):
            while _readable(pgconn.socket, deadline):
                pgconn.consume_input()
                # Parses the input; an error between statements goes to the notice handler.
                pgconn.is_busy()
            raise TimeoutError(f"waited {within:g} s for the end of backend {self.pid}")
        fatal = (notice for notice in self.notices if notice.severity == "FATAL")
        return next(fatal, SqlError("FATAL", CONNECTION_FAILURE, "connection lost"))

    @property
    def closed(self) -> bool:
        return self._connection.closed

    def close(self) -> None:
        self._connection.close()


def _variant(xact: bool, shared: bool) -> str:
    return ("xact_" if xact else "") + "lock" + ("_shared" if shared else "")


def _readable(descriptor: int, deadline: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(max(0, deadline - time.monotonic()) * 1000))
