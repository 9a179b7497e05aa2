"""A machine without a connection, as PROJ sees it."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.fixture
def no_grids(monkeypatch):
    """PROJ's network is on, as conda sets it, and its server refuses everything."""
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("PROJ_NETWORK", "ON")
        monkeypatch.setenv("PROJ_NETWORK_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()
