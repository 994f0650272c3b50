"""The `familiar` command. It imports nothing heavy until a command runs."""

import argparse
import io
import logging
import os
import sys
from pathlib import Path
from pkgutil import resolve_name

from operators.errors import FamiliarError


def main() -> None:
    arguments = _parser().parse_args()
    os.umask(0o077)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    _set_up_logging(arguments)
    try:
        resolve_name(f"flows.commands.{arguments.action}")(arguments)
    except BrokenPipeError:  # as under `| head`; keep Python from flushing into it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (FamiliarError, OSError) as error:
        if arguments.log_json:
            logging.getLogger("familiar").critical("%s", error)
        sys.exit(1 if arguments.log_json else f"familiar: {error}")
    except (KeyboardInterrupt, EOFError):
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="familiar", description="An AI character for your community.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        group: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, action: str, summary: str
    ) -> argparse.ArgumentParser:
        added = group.add_parser(name, help=summary, description=summary)
        added.add_argument("-v", "--verbose", action="store_true", help="log each provider and model call")
        added.add_argument("--log-json", action="store_true", help="log each record as a line of JSON")
        added.set_defaults(action=action)
        return added

    def family(name: str, summary: str) -> "argparse._SubParsersAction[argparse.ArgumentParser]":
        return commands.add_parser(name, help=summary).add_subparsers(required=True, metavar="COMMAND")

    chat = command(commands, "chat", "chat:chat", "talk in the terminal; piped input is one message a line")
    chat.add_argument("--dashboard", action="store_true", help="serve the dashboard too")
    talk = command(commands, "talk", "talk:talk", "play a recording to the voice flow, in real time")
    talk.add_argument("recording", type=Path, metavar="IN.wav")
    talk.add_argument(
        "--out", type=Path, required=True, metavar="OUT.wav", help="its voice, on the same timeline"
    )
    for each in (chat, talk):
        each.add_argument("--name", default="Friend", help="what the familiar calls you")
    command(commands, "run", "run:run", "run on Discord, Twitch or both")
    init = command(commands, "init", "init:init", "make a familiar")
    init.add_argument("id", nargs="?", metavar="ID", help="its folder's name")
    init.add_argument("--card", type=Path, metavar="FILE", help="a character card: PNG, JSON or CHARX")
    command(commands, "doctor", "doctor:doctor", "check settings, models, the token, intents and permissions")
    stats = command(commands, "stats", "stats:stats", "print percentiles by stage, and cost by slot")
    stats.add_argument("--days", type=int, default=7, metavar="N", help="UTC days, with today (default: 7)")
    stats.add_argument("--json", action="store_true", help="print JSON instead of tables")
    backup = command(commands, "backup", "backup:backup", "save the familiar as a zip, even while it runs")
    backup.add_argument(
        "to",
        type=Path,
        nargs="?",
        default=Path(),
        metavar="PATH",
        help="a folder or FILE.zip (default: here)",
    )
    restore = command(commands, "restore", "backup:restore", "make a familiar from a backup")
    restore.add_argument("file", type=Path, metavar="FILE")

    show = command(
        family("config", "see the settings"), "show", "config:show", "print every setting in force"
    )
    show.add_argument("--channel", metavar="ID", help="merge in this channel's file")
    show.add_argument("--json", action="store_true", help="print JSON instead of TOML")

    history = family("history", "export or import a channel's history")
    export = command(history, "export", "history:export", "print a channel's turns as JSON Lines")
    import_ = command(history, "import", "history:import_", "add turns from a JSON Lines file")
    import_.add_argument("file", type=Path, metavar="FILE")
    for each in (export, import_):
        each.add_argument(
            "--channel", required=True, metavar="ID", help="a Discord channel's id, or terminal"
        )
    import_.add_argument("--learn", action="store_true", help="have the memory writer read these turns too")

    search = command(family("memory", "look into memory"), "search", "memory:search", "show what is recalled")
    search.add_argument("query", nargs="?", metavar="QUERY", help="default: one query a line from stdin")
    search.add_argument("--channel", required=True, metavar="ID", help="where the question is asked")
    search.add_argument(
        "--limit", type=int, default=10, metavar="N", help="hits for each query (default: 10)"
    )
    search.add_argument("--json", action="store_true", help="print a line of JSON for each query")

    lore = family("lore", "add or try lorebooks")
    command(lore, "import", "lore:import_", "add a lorebook").add_argument("file", type=Path, metavar="FILE")
    command(lore, "test", "lore:test", "print the entries that a text fires").add_argument(
        "text", metavar="TEXT"
    )
    login = command(family("twitch", "set Twitch up"), "login", "twitch:login", "sign in with a device code")
    login.add_argument("--bot", action="store_true", help="add a separate account to chat as")
    replay = command(
        commands, "replay", "replay:replay", "run exported history through the flow, in virtual time"
    )
    replay.add_argument("file", type=Path, metavar="FILE")
    replay.add_argument("--channel", default="0", metavar="ID", help="use this channel's settings")
    return parser


def _set_up_logging(arguments: argparse.Namespace) -> None:
    serving = arguments.action == "run:run"
    layout = "%(asctime)s %(levelname)-7s %(message)s" if serving else "%(message)s"
    logging.basicConfig(format=layout, datefmt="%Y-%m-%d %H:%M:%S")
    if arguments.log_json:
        logging.captureWarnings(True)
        logging.root.handlers[0].setFormatter(resolve_name("sinks.log:JsonLines")())
    usual = logging.INFO if serving or arguments.log_json else logging.WARNING
    level = logging.DEBUG if arguments.verbose else usual
    logging.getLogger("familiar").setLevel(level)
    logging.getLogger("discord.client").addFilter(lambda record: "voice will NOT" not in str(record.msg))
