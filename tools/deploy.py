"""Deploy Makegood to the AWS account of the current credentials. `make deploy` runs this.

The whole configuration is checked before anything is built or changed.
"""

import json
import os
import re
import ssl
import subprocess
import sys
import tomllib
import urllib.request
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

INFRA = Path(__file__).resolve().parent.parent / "infra"
DIST = Path("dist")
SAM = os.environ.get("SAM", "sam")
RDS_AUTHORITIES = "https://truststore.pki.rds.amazonaws.com/{region}/{region}-bundle.pem"

Parameters = dict[str, str]


@dataclass
class Deployment:
    name: str
    region: str
    foundation: Parameters | None
    application: Parameters
    authorities: Path | None


def read(file: Path) -> Deployment:
    config = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    for key in config.keys() - {"name", "region", "database_ca_file", "foundation", "application"}:
        raise ValueError(f"there is no setting {key}")
    # Schedules and functions are named after it, and their names hold 64 characters.
    if not re.fullmatch(r"(?=.{1,32}$)[a-z][a-z0-9]*(-[a-z0-9]+)*", str(config.get("name", ""))):
        raise ValueError("name must be up to 32 small letters, digits and hyphens")
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d", str(config.get("region"))):
        raise ValueError("region must be like ap-northeast-2")

    foundation, supplied = None, {"Release"}
    if "foundation" in config:
        foundation = parameters("foundation", config["foundation"], set())
        supplied |= template("foundation")["Outputs"].keys()
    application = parameters("application", config.get("application", {}), supplied)
    authorities = config.get("database_ca_file")
    authorities = None if authorities is None else file.parent / authorities
    return Deployment(config["name"], config["region"], foundation, application, authorities)


def template(name: str) -> Any:
    """Every value is text, and CloudFormation's tags are ignored."""
    return yaml.load((INFRA / f"{name}.yaml").read_text(encoding="utf-8"), yaml.BaseLoader)


def parameters(name: str, given: dict[str, Any], supplied: set[str]) -> Parameters:
    """Every parameter, because SAM ignores a misspelt one and keeps a removed one's old value."""
    declared = template(name)["Parameters"]
    for key in given.keys() - declared.keys():
        raise ValueError(f"[{name}] has no parameter {key}; it has {', '.join(declared)}")
    for key in given.keys() & supplied:
        raise ValueError(f"[{name}] cannot set {key}, which the deployment supplies")
    values = {}
    for key, rules in declared.items():
        if key in supplied:
            continue
        if key not in given and "Default" not in rules:
            raise ValueError(f"[{name}] needs {key}. {rules.get('Description', '')}")
        values[key] = text(given.get(key, rules.get("Default")))
        check(f"[{name}] {key}", values[key], rules)
    return values


def check(what: str, value: str, rules: dict[str, Any]) -> None:
    """CloudFormation checks the same, but only after the build and the foundation."""
    if not value.strip() and rules.get("Default") != "":
        raise ValueError(f"{what} must not be empty")
    if value not in rules.get("AllowedValues", [value]):
        raise ValueError(f"{what} must be one of {', '.join(rules['AllowedValues'])}")
    if not re.fullmatch(rules.get("AllowedPattern", ".*"), value):
        raise ValueError(f"{what} must match {rules.get('AllowedPattern', 'one line')}")
    if rules["Type"] != "Number":
        return
    if not re.fullmatch("[0-9]+", value):
        raise ValueError(f"{what} must be a whole number")
    if int(value) < int(rules.get("MinValue", value)):
        raise ValueError(f"{what} must be at least {rules['MinValue']}")
    if int(value) > int(rules.get("MaxValue", value)):
        raise ValueError(f"{what} must be at most {rules['MaxValue']}")


def text(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case list():
            return ",".join(map(text, value))
        case datetime():
            return value.isoformat()
    return str(value)


def write_authorities(deployment: Deployment) -> None:
    """Into the layer's folder. Nothing but AWS's own bundle or the user's file is ever trusted."""
    if deployment.authorities:
        pem = deployment.authorities.read_text(encoding="utf-8-sig")
    else:
        address = RDS_AUTHORITIES.format(region=deployment.region)
        with urllib.request.urlopen(address, timeout=30) as reply:
            pem = reply.read().decode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError, ValueError) as error:
        raise ValueError("the database's certificate authorities are not PEM text") from error
    (DIST / "certificates").mkdir(parents=True, exist_ok=True)
    (DIST / "certificates" / "database-ca.pem").write_text(pem)


def deploy(name: str, stack: str, region: str, values: Parameters, more: list[str]) -> Parameters:
    """Returns the stack's outputs."""
    overrides = DIST / f"{name}-parameters.yaml"
    overrides.write_text(json.dumps(values, ensure_ascii=False, indent=2), encoding="utf-8")
    where = ["--stack-name", stack, "--region", region]
    command = [SAM, "deploy", *where, "--template-file", str(INFRA / f"{name}.yaml")]
    command += ["--parameter-overrides", f"file://{overrides}", "--resolve-s3"]
    command += ["--capabilities", "CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
    subprocess.run(
        [*command, "--no-fail-on-empty-changeset", "--confirm-changeset", *more], check=True
    )
    listed = subprocess.check_output([SAM, "list", "stack-outputs", *where, "--output", "json"])
    return {output["OutputKey"]: output["OutputValue"] for output in json.loads(listed)}


def run(file: Path, more: list[str]) -> None:
    deployment = read(file)
    name, region, values = deployment.name, deployment.region, deployment.application
    write_authorities(deployment)
    subprocess.run(["make", "package", f"ARCHITECTURE={values['Architecture']}"], check=True)

    outputs = {}
    if deployment.foundation is not None:
        outputs = deploy("foundation", f"{name}-foundation", region, deployment.foundation, more)
        wanted = template("application")["Parameters"].keys() & outputs.keys()
        values |= {key: outputs.pop(key) for key in wanted}
    values["Release"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    outputs |= deploy("application", name, region, values, more)
    print("".join(f"\n{key:20} {value}" for key, value in sorted(outputs.items())))


def main() -> None:
    file = Path(sys.argv[1])
    if not file.exists():
        sys.exit(f"error: there is no {file}; start from a copy of infra/deploy.example.toml")
    try:
        run(file, sys.argv[2:])
    except ValueError as error:
        sys.exit(f"error: {file}: {error}")
    except OSError as error:
        sys.exit(f"error: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: `{' '.join(error.cmd[:2])}` failed")


if __name__ == "__main__":
    main()
