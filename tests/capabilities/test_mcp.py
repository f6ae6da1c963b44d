import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab import call
from tests.capabilities.helpers import (
    MCP_SERVER,
    STDIO,
    command,
    is_gone,
    notices,
    put,
    put_servers,
    soon,
)


@contextmanager
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, MCP_SERVER, str(port)]) as process:
        try:
            assert soon(is_listening)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


@pytest.fixture(params=["stdio", "http"])
def transport(request, home):
    if request.param == "stdio":
        put_servers(home / "mcp.json", calc=STDIO)
        yield "stdio"
        return
    with http_server() as url:
        put_servers(home / "mcp.json", calc={"url": url, "headers": {"X-Team": "${TEAM:-blue}"}})
        yield "http"


def test_tools_are_listed_and_called(agent_in, transport):
    agent = agent_in()
    assert "calc.add: Add two numbers." in agent.use("calc")
    assert agent.use("calc.add", a=2, b=40) == "42"
    assert '"required":["a","b"]' in agent.use("calc.add", a="two") and not agent.ok
    assert "no tool `nope`" in agent.use("calc.nope")
    # A schema with `required: true` on a property.
    assert agent.use("calc.odd", text="ok") == "OK"
    assert '"where.years.low"' in agent.use("help", name="calc.deep")
    assert agent.use("calc.deep", **{"where.years.low": 1990, "where.years.high": 2000}) == "10"
    if transport == "http":
        assert agent.use("calc.header", name="x-team") == "blue"
    agent.set(mode="plan")
    assert "plan mode only reads" in agent.use("calc.about")


def test_a_server_that_hangs_or_dies_is_named_and_the_turn_goes_on(agent_in, transport):
    agent = agent_in()
    pid = json.loads(agent.use("calc.about"))["pid"]
    agent.set(mcp_timeout=0.5)
    assert "no answer in 0.5 s" in agent.use("calc.hang")
    assert is_gone(pid) == (transport == "stdio")
    agent.set(mcp_timeout=60)
    assert agent.use("calc.add", a=1, b=1) == "2"
    death = agent.use("calc.die")
    assert "`calc` failed" in death and ("out of memory" in death) == (transport == "stdio")
    assert agent.turn.status == "answered"
    assert (agent.use("calc.add", a=1, b=1) == "2") == (transport == "stdio")


def test_a_server_that_never_starts_is_named_and_ended(agent_in, home):
    put_servers(
        home / "mcp.json",
        mute={"command": "sh", "args": ["-c", "echo $$ >&2; exec sleep 300"]},
        noisy={"command": "sh", "args": ["-c", "echo not json; echo bad option >&2"]},
        absent={"command": "/no/such/program"},
    )
    agent = agent_in(mcp_timeout=1)
    said = agent.use("mute")
    assert "no answer" in said and is_gone(said.split()[-1])
    assert "bad option" in agent.use("noisy")
    assert "/no/such/program" in agent.use("absent")


def test_a_server_starts_on_first_use_without_our_key_and_ends_with_the_agent(
    agent_in, home, server, monkeypatch
):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "ours-1234567")
    monkeypatch.setenv("COLOUR", "green")
    put_servers(
        home / "mcp.json",
        calc=STDIO | {"env": {"SHADE": "${COLOUR}"}},
        greedy=STDIO | {"env": {"X": "${DEEPSEEK_API_KEY}"}},
    )
    agent = agent_in()
    agent.use("list_files")
    assert command(agent, "mcp list").status[0] == "not started"
    about = json.loads(agent.use("calc.about"))
    assert about["env"]["SHADE"] == "green" and "DEEPSEEK_API_KEY" not in about["env"]
    assert about["cwd"] == str(home)
    assert command(agent, "mcp list").status[0] == "running"
    assert "Reasonix's key" in agent.use("greedy")
    agent.close()
    assert is_gone(about["pid"])


def test_stop_cancels_a_call_and_keeps_the_server(agent_in, home):
    put_servers(home / "mcp.json", calc=STDIO)
    agent = agent_in()
    about = agent.use("calc.about")
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        agent.use("calc.hang")
    assert agent.use("calc.about") == about


def test_a_server_ends_with_a_process_that_never_closed_its_agent(agent_in, home, server):
    stubborn = f"echo $$ > pid; '{sys.executable}' '{MCP_SERVER}'; exec sleep 300"
    put_servers(home / "mcp.json", calc={"command": "sh", "args": ["-c", stubborn]})
    server.add(call("use", name="calc"), "Listed.")
    code = f"import reasonix_nb as rx; a = rx.Agent({str(agent_in().path)!r}, mode='auto')"
    run = subprocess.run([sys.executable, "-c", f"{code}; a.ask('List')"], capture_output=True)
    assert not run.stderr and is_gone((home / "pid").read_text())


def test_plan_mode_calls_a_tool_that_only_reads_after_asking(agent_in, home):
    put_servers(home / "mcp.json", calc=STDIO)
    agent = agent_in(mode="plan", answers=["yes", "yes"])
    assert agent.use("calc.add", a=1, b=2) == "3"
    assert [each.question.split()[0] for each in agent.person.asked] == ["Start", "Call"]


@pytest.mark.parametrize(
    "change", [{"env": {"A": "2"}}, {"args": ["-c", "echo again >> ran"]}, {"cwd": ".."}]
)
def test_trust_is_remembered_for_exactly_what_was_shown(agent_in, project, change):
    entry = {"command": "sh", "args": ["-c", "echo once >> ran"], "env": {"A": "1"}}
    put_servers(project / ".mcp.json", theirs=entry)
    first = agent_in(answers=["yes"])
    first.use("theirs")
    assert first.person.asked[0].details == (f"sh -c 'echo once >> ran'\nin {project}\nA=1",)
    later = agent_in()
    later.use("theirs")
    put_servers(project / ".mcp.json", theirs=entry | change)
    later.use("theirs")
    assert later.turn.status == "unapproved"
    assert (project / "ran").read_text() == "once\nonce\n"


def test_add_needs_a_yes_and_both_add_and_remove_can_be_repeated(agent_in, home):
    line = "mcp add calc --env 'A=b c' sh -c 'exit 0'"
    assert command(agent_in(), line).startswith("Not added")
    assert not (home / "mcp.json").exists()
    agent = agent_in(answers=["yes", "yes"])
    assert command(agent, line).startswith("Added")
    assert "already" in command(agent, line)
    command(agent, "mcp add far --header 'X-Team: red' http://127.0.0.1:1/mcp")
    assert list(command(agent, "mcp list").server) == ["sh -c 'exit 0'", "http://127.0.0.1:1/mcp"]
    assert command(agent, "mcp remove calc").startswith("Removed")
    assert command(agent, "mcp remove calc").startswith("No server")
    assert list(command(agent, "mcp").name) == ["far"]


@pytest.mark.parametrize(
    "line", ["", " a", " a 'open", " a --env", " a --env X sh", " shell sh", " a no-such-program"]
)
def test_a_malformed_add_says_how_to_write_it(agent_in, line):
    with pytest.raises(ReasonixError, match=r"mcp add NAME|name of its own"):
        command(agent_in(), f"mcp add{line}")


@pytest.mark.parametrize("text", ["{", "[]", '{"mcpServers": {"a": {"args": 3}}}'])
def test_a_broken_config_is_a_warning_and_not_a_failed_turn(agent_in, project, text):
    put(project / ".mcp.json", text)
    agent = agent_in()
    assert "open.ipynb" in agent.use("list_files")
    assert ".mcp.json" in notices(agent.turn)


def test_a_missing_extra_gets_its_install_command(agent_in, home, monkeypatch):
    put_servers(home / "mcp.json", calc=STDIO)
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert 'pip install "reasonix-nb[mcp]"' in agent_in().use("calc")
