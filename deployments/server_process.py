"""The Prefect server's process. It serves on an inherited socket until its standard input closes."""

import asyncio
import gc
import os
import shutil
import socket
import sys
import threading
from typing import Any


def _exit_on_closed_input(is_temporary: bool) -> None:
    os.read(sys.stdin.fileno(), 1)
    if is_temporary:
        shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)
    os._exit(0)


def _use_immediate_transactions() -> None:
    """Make each SQLite transaction take the write lock when it begins.

    Prefect begins most transactions as DEFERRED. If such a transaction reads and then writes while another one writes,
    SQLite fails it at once regardless of the busy timeout, and the server returns HTTP 503. The UI does not retry that.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import set_database_config

    class ImmediateSqliteConfiguration(AioSqliteConfiguration):
        def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
            return super().begin_transaction(session, with_for_update=True)

    set_database_config(ImmediateSqliteConfiguration(os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"]))


async def _create_tables() -> None:
    """Create the current schema directly, which is many seconds faster than running the migrations."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in (index for index in table.indexes if index.unique):
                await connection.execute(CreateIndex(index, if_not_exists=True))


async def _serve_api(listener: socket.socket, is_temporary: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    _use_immediate_transactions()
    if is_temporary:
        await _create_tables()
    app = create_app(ephemeral=is_temporary, final=True)
    gc.freeze()
    gc.enable()
    await uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).serve([listener])


def main(mode: str, socket_descriptor: str) -> None:
    gc.disable()  # Start-up allocates many objects and no garbage.
    is_temporary = mode == "temporary"
    threading.Thread(target=_exit_on_closed_input, args=[is_temporary], daemon=True).start()
    asyncio.run(_serve_api(socket.socket(fileno=int(socket_descriptor)), is_temporary))


if __name__ == "__main__":
    main(*sys.argv[1:])
