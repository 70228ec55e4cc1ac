"""The same vessels as WSGI applications from Ariadne, Kinto and pygeoapi.

None of them calls another host. Kinto reports to Sentry or StatsD only if it is given an address.
"""

import base64
import json
import os
import warnings
from pathlib import Path
from typing import Any

Vessel = dict[str, Any]

SCHEMA = """
    type Query { vessels(updatedSince: String!, first: Int!, after: String): Connection! }
    type Connection { nodes: [Vessel!]!, totalCount: Int!, pageInfo: PageInfo! }
    type PageInfo { hasNextPage: Boolean!, endCursor: String }
    type Vessel { id: ID!, name: String, updatedAt: String! }
"""


def ariadne_app(vessels: list[Vessel]) -> Any:
    from ariadne import QueryType, make_executable_schema
    from ariadne.wsgi import GraphQL

    def connection(*_: Any, updated_since: str, first: int, after: str | None = None) -> Any:
        # As in many Relay servers, the cursor is an offset in base64.
        matches = [vessel for vessel in vessels if vessel["updated_at"] >= updated_since]
        start = int(base64.b64decode(after)) if after else 0
        end = start + first
        cursor = base64.b64encode(str(end).encode()).decode()
        page = {"has_next_page": end < len(matches), "end_cursor": cursor}
        return {"nodes": matches[start:end], "total_count": len(matches), "page_info": page}

    query = QueryType()
    query.set_field("vessels", connection)
    return GraphQL(make_executable_schema(SCHEMA, query, convert_names_case=True))


def kinto_app(vessels: list[Vessel]) -> Any:
    import kinto
    from webob import Request

    everyone = "system.Everyone"
    settings = {
        "kinto.bucket_create_principals": everyone,
        "kinto.bucket_write_principals": everyone,
        "multiauth.policies": "basicauth",
        "kinto.userid_hmac_secret": "sandbox",
    }
    warnings.filterwarnings("ignore", "HTTPS is not enabled")
    app = kinto.main({}, **settings)

    def put(path: str, data: Vessel) -> None:
        request = Request.blank(f"/v1/buckets/fleet{path}", method="PUT")
        request.content_type = "application/json"
        request.body = json.dumps({"data": data}).encode()
        reply = request.get_response(app)
        if reply.status_code != 201:
            raise RuntimeError(f"Kinto refused {path}: {reply.text}")

    put("", {})
    put("/collections/vessels", {})
    for vessel in vessels:
        put(f"/collections/vessels/records/{vessel['id']}", {"name": vessel["name"]})
    return app


def pygeoapi_app(vessels: list[Vessel], folder: Path, url: str) -> Any:
    point = {"type": "Point", "coordinates": [129.04, 35.1]}
    features = {
        str(vessel["id"]): {
            "type": "Feature",
            "id": vessel["id"],
            "geometry": point,
            "properties": {"name": vessel["name"], "updated_at": vessel["updated_at"]},
        }
        for vessel in vessels
    }
    data = folder / "vessels.tinydb"
    data.write_text(json.dumps({"_default": features}))
    provider = {"type": "feature", "name": "TinyDB", "data": str(data), "id_field": "id"}
    collection = {
        "type": "collection",
        "title": "Vessels",
        "description": "Vessels",
        "keywords": [],
        "extents": {
            "spatial": {"bbox": [-180, -90, 180, 90]},
            "temporal": {"begin": None, "end": None},
        },
        "providers": [{**provider, "time_field": "updated_at"}],
    }
    config = {
        "server": {"url": url, "encoding": "utf-8", "languages": ["en-US"], "gzip": True},
        "logging": {"level": "CRITICAL"},
        "metadata": {},
        "resources": {"vessels": collection},
    }
    # pygeoapi reads these files as it is imported. Generating its OpenAPI document is not needed.
    for setting, content in [("PYGEOAPI_CONFIG", config), ("PYGEOAPI_OPENAPI", {"paths": {}})]:
        path = folder / f"{setting}.yml"
        path.write_text(json.dumps(content))
        os.environ[setting] = str(path)
    from pygeoapi.flask_app import APP

    return APP
