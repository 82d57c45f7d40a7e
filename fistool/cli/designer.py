"""`fistool designer`."""

import errno
import os
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from fistool.cli import common

_HOST, _USUAL_PORT = "127.0.0.1", 8765


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:  # besides being in use, it may be among those that Windows reserves
            return _listen(0)
        if not port:
            raise
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else "the system does not allow it"
        raise click.ClickException(f"cannot listen on port {port}, as {cause}: try --port 0") from None


@click.command("designer")
@click.argument("model", required=False)
@click.option("--port", type=click.IntRange(0, 65535), help=f"0 takes any.  [default: {_USUAL_PORT} if it is free]")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@click.option(
    "--work-folder",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="FISTOOL_WORK_FOLDER",
    show_envvar=True,
    default=lambda: Path(click.get_app_dir("fistool", roaming=False), "unsaved"),
    help="Where to keep copies of the latest work.  [default: among your settings]",
)
@common.model_options
def designer_command(model: str | None, port: int | None, browser: bool, work_folder: Path, **settings: Any) -> None:
    """Edit, train and export a system in the browser, starting from MODEL if one is named.

    It listens on this machine only, and its address holds a token. Ctrl-C stops it. Your latest work is kept, and
    listed at the next start.

    \b
    Examples:
      fistool designer
      fistool designer tipper.fis --port 9000 --no-browser
    """
    if find_spec("nicegui") is None:
        raise click.ClickException(
            "the designer is an extra, and it is not installed. In the fistool checkout, run"
            ' `uv tool install ".[designer]"` or, in a virtual environment, `pip install ".[designer]"`'
        )
    fis = common.read_model(model, settings, keeps_controller=True) if model else None
    with _listen(port) as listening, tempfile.TemporaryDirectory() as storage:
        os.environ["NICEGUI_STORAGE_PATH"] = storage  # or NiceGUI reads ./.nicegui when it is imported
        from fistool.designer.session import Session
        from fistool.designer.state import State
        from fistool.designer.web.server import Tokens, serve

        given = {name.removeprefix("script_"): value for name, value in settings.items() if value}
        session, tokens = Session(State().opened(fis, model, **given) if fis and model else None), Tokens()
        address = f"http://{_HOST}:{listening.getsockname()[1]}/?token="
        click.echo(f"The designer is at {address}{tokens.lasting} (Ctrl-C stops it)")
        if browser:
            threading.Thread(target=webbrowser.open, args=[address + tokens.for_one_visit()], daemon=True).start()
        with suppress(KeyboardInterrupt):
            serve(session, listening, tokens, work_folder)
