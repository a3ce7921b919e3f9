"""Servers for the browser, on free loopback ports of this process, where the networks are loaded already."""

import http.client
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wsgi import ClosingIterator

from search_api.http.access import Access
from search_api.http.app import create_app
from search_api.service.core import Service


class Quiet(WSGIRequestHandler):
    def log_request(self, *_):
        pass


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def serving(folder, access=None):
    """Gives the address."""
    app = create_app(Service(folder), access or Access())
    app.extensions["resight"].warm.set()

    def buffered(environ, start_response):
        """Werkzeug's server leaves an answer's file open if the browser hangs up, which a later test would be told."""
        with closing(ClosingIterator(app(environ, start_response))) as body:
            return list(body)

    with running(make_server("127.0.0.1", 0, buffered, threaded=True, request_handler=Quiet)) as port:
        yield f"http://127.0.0.1:{port}"


@contextmanager
def tls_proxy(upstream, scratch):
    """Ends TLS, and like an nginx that is told no more, sends its upstream's name as the Host. Gives its address."""

    class Forwarder(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            with closing(http.client.HTTPConnection("127.0.0.1", upstream)) as connection:
                connection.request(self.command, self.path, body, headers)
                answer = connection.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = do_PATCH = do_DELETE = forward

    pem = scratch / "proxy.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-days", "1"]
    subprocess.run([*request, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Forwarder)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.handle_error = lambda *_: None  # browsers drop connections that they opened in advance
    with running(server) as port:
        yield f"https://127.0.0.1:{port}"
