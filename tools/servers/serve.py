"""Serves 25 made-up vessels from servers that others wrote, for trying source definitions on them.

Datasette, Django REST framework with Django OAuth Toolkit, Ariadne, Kinto and pygeoapi each listen
on a free loopback port. It prints their addresses as one line of JSON, and ends when its input is
closed.
"""

import json
import socket
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import django
import uvicorn
from datasette.app import Datasette
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from more_servers import ariadne_app, kinto_app, pygeoapi_app

HOST = "127.0.0.1"
VESSELS = 25
PAGE_SIZE = 10
CLIENT_ID = "makegood"
CLIENT_SECRET = "sandbox-client-secret"

urlpatterns: list[Any] = []


class QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def fill(database: Path) -> None:
    changed = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(
            """CREATE TABLE vessels (id INTEGER PRIMARY KEY, name TEXT, updated_at TEXT);
               CREATE TABLE port_calls (port TEXT, number INTEGER, vessel INTEGER, updated_at TEXT,
                                        PRIMARY KEY (port, number));"""
        )
        for index in range(VESSELS):
            vessel = (index + 1, f"새벽 {index + 1}", changed)
            connection.execute("INSERT INTO vessels VALUES (?, ?, ?)", vessel)
            call = (f"PORT{index % 5}", index // 5, index + 1, changed)
            connection.execute("INSERT INTO port_calls VALUES (?, ?, ?, ?)", call)


def start_datasette(database: Path) -> int:
    listener = socket.create_server((HOST, 0))
    config = uvicorn.Config(Datasette([str(database)]).app(), log_level="error")
    threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True).start()
    return int(listener.getsockname()[1])


def start_django(database: Path) -> int:
    settings.configure(
        SECRET_KEY="sandbox",
        ALLOWED_HOSTS=[HOST],
        ROOT_URLCONF=__name__,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
        REST_FRAMEWORK={
            "PAGE_SIZE": PAGE_SIZE,
            "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        },
    )
    django.setup()
    call_command("migrate", verbosity=0)
    add_routes()
    return start_wsgi(lambda _: get_wsgi_application())


def start_wsgi(make_app: Callable[[str], Any]) -> int:
    """`make_app` is given the server's URL."""
    server = WSGIServer((HOST, 0), QuietHandler)
    server.set_app(make_app(f"http://{HOST}:{server.server_port}"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def add_routes() -> None:
    # These modules read Django's settings as they are imported.
    from django.db import models
    from django.urls import path
    from oauth2_provider.contrib.rest_framework import OAuth2Authentication, TokenHasScope
    from oauth2_provider.models import Application
    from oauth2_provider.views import TokenView
    from rest_framework import generics, pagination, serializers

    class Vessel(models.Model):
        name = models.TextField()
        updated_at = models.TextField()

        class Meta:
            app_label = "fleet"
            db_table = "vessels"

    class VesselSerializer(serializers.ModelSerializer):
        class Meta:
            model = Vessel
            fields = "__all__"

    class Vessels(generics.ListAPIView):
        serializer_class = VesselSerializer

        def get_queryset(self) -> Any:
            since = self.request.query_params.get("updated_after", "")
            return Vessel.objects.filter(updated_at__gt=since).order_by("id")

    class PrivateVessels(Vessels):
        authentication_classes = (OAuth2Authentication,)
        permission_classes = (TokenHasScope,)
        required_scopes = ("read",)

    class CursorById(pagination.CursorPagination):
        ordering = "id"

    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        hash_client_secret=False,
        client_type=Application.CLIENT_CONFIDENTIAL,
        authorization_grant_type=Application.GRANT_CLIENT_CREDENTIALS,
    )
    by_page = pagination.PageNumberPagination
    urlpatterns.extend(
        [
            path("vessels/", Vessels.as_view(pagination_class=by_page)),
            path("by-offset/", Vessels.as_view(pagination_class=pagination.LimitOffsetPagination)),
            path("by-cursor/", Vessels.as_view(pagination_class=CursorById)),
            path("private/vessels/", PrivateVessels.as_view(pagination_class=by_page)),
            path("o/token/", TokenView.as_view()),
        ]
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "fleet.db")
        fill(database)
        with closing(sqlite3.connect(database)) as connection:
            connection.row_factory = sqlite3.Row
            vessels = [dict(row) for row in connection.execute("SELECT * FROM vessels")]
        ports = {
            "django": start_django(database),
            "datasette": start_datasette(database),
            "ariadne": start_wsgi(lambda _: ariadne_app(vessels)),
            "kinto": start_wsgi(lambda _: kinto_app(vessels)),
            "pygeoapi": start_wsgi(lambda url: pygeoapi_app(vessels, Path(folder), url)),
        }
        print(json.dumps({name: f"http://{HOST}:{port}" for name, port in ports.items()}))
        sys.stdout.flush()
        sys.stdin.read()


if __name__ == "__main__":
    main()
