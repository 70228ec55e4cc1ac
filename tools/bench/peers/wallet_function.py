#!/usr/bin/env python3
"""A bare Python Lambda function that does what `verify` does for its first `GET /wallet`.

It reads two secrets from Secrets Manager, checks the token against the issuer's keys, and reads
the member from MySQL over verified TLS. It has no framework, and speaks the Runtime API itself.
"""

import json
import os
from http.client import HTTPConnection
from typing import Any

import boto3
import jwt
import pymysql

INVOCATION = "/2018-06-01/runtime/invocation"


class Wallets:
    def __init__(self) -> None:
        secrets = boto3.client("secretsmanager", region_name=os.environ["AWS_REGION"])
        settings = dict(os.environ)
        for name in ["SECRETS_ARN", "DATABASE_URL"]:
            secret = secrets.get_secret_value(SecretId=settings[name])
            settings.update(json.loads(secret["SecretString"]))
        self.keys = jwt.PyJWKClient(settings["MEMBER_JWKS_URL"])
        self.database = pymysql.connect(
            host=settings["DATABASE_HOST"],
            port=int(settings["DATABASE_PORT"]),
            user=settings["username"],
            password=settings["password"],
            database=settings["DATABASE_NAME"],
            ssl_ca=settings["DATABASE_CA_FILE"],
            ssl_verify_cert=True,
            ssl_verify_identity=True,
            autocommit=True,
        )

    def answer(self, event: dict[str, Any]) -> dict[str, Any]:
        token = event["headers"]["authorization"].removeprefix("Bearer ")
        claims = jwt.decode(
            token,
            self.keys.get_signing_key_from_jwt(token),
            algorithms=["RS256"],
            audience=os.environ["MEMBER_JWT_AUDIENCE"],
            issuer=os.environ["MEMBER_JWT_ISSUER"],
        )
        with self.database.cursor() as cursor:
            cursor.execute("SELECT paid_cans, bonus_cans FROM member WHERE id = %s", claims["sub"])
            [(paid, bonus)] = cursor.fetchall()
        return {"statusCode": 200, "body": json.dumps({"paidCans": paid, "bonusCans": bonus})}


def main() -> None:
    wallets = Wallets()
    runtime = HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
    while True:
        runtime.request("GET", f"{INVOCATION}/next")
        invocation = runtime.getresponse()
        reply = wallets.answer(json.load(invocation))
        request_id = invocation.headers["lambda-runtime-aws-request-id"]
        runtime.request("POST", f"{INVOCATION}/{request_id}/response", json.dumps(reply))
        runtime.getresponse().read()


if __name__ == "__main__":
    main()
