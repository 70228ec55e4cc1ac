"""Read deploy.toml, and hold it against the templates."""

import re
import tomllib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]
from deploy_values import check_application_values, check_foundation_values

INFRA = Path(__file__).resolve().parent.parent / "infra"
SETTINGS = {"name", "region", "account", "protect_stacks", "database_ca_file"}

# The template requires these, but a deployment without money has no members.
NO_MEMBERS = {
    "MemberJwtIssuer": "unused",
    "MemberJwtAudience": "unused",
    "MemberJwksUrl": "https://unused.invalid",
}

Parameters = dict[str, str]


@dataclass
class Deployment:
    name: str
    region: str
    foundation: Parameters | None
    application: Parameters
    authorities: Path | None
    account: str | None
    protects_stacks: bool | None


def read(file: Path) -> Deployment:
    config = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    for key in config.keys() - SETTINGS - {"foundation", "application"}:
        raise ValueError(f"there is no setting {key}")
    # Schedules and functions are named after it, and their names hold 64 characters.
    if not re.fullmatch(r"(?=.{1,32}$)[a-z][a-z0-9]*(-[a-z0-9]+)*", str(config.get("name", ""))):
        raise ValueError("name must be up to 32 small letters, digits and hyphens")
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d", str(config.get("region"))):
        raise ValueError("region must be like ap-northeast-2")
    account, protects = config.get("account"), config.get("protect_stacks")
    if account is not None and not re.fullmatch(r"\d{12}", account := str(account)):
        raise ValueError("account must be 12 digits")
    if type(protects) not in (bool, type(None)):
        raise ValueError("protect_stacks must be true or false")

    foundation, supplied = None, {"Release"}
    if "foundation" in config:
        foundation = parameters("foundation", config["foundation"], set())
        check_foundation_values(foundation)
        supplied |= template("foundation")["Outputs"].keys()
    given = config.get("application", {})
    if type(given) is dict and given.get("LeaveOut") == "money":
        given = NO_MEMBERS | given
    application = parameters("application", given, supplied)
    check_application_values(application, config["region"])
    authorities = config.get("database_ca_file")
    if type(authorities) not in (str, type(None)):
        raise ValueError("database_ca_file must be a file's name, in quotes")
    authorities = None if authorities is None else file.parent / authorities
    return Deployment(
        config["name"], config["region"], foundation, application, authorities, account, protects
    )


def template(name: str) -> Any:
    """Every value is text, and CloudFormation's tags are ignored."""
    return yaml.load((INFRA / f"{name}.yaml").read_text(encoding="utf-8"), yaml.BaseLoader)


def parameters(name: str, given: object, supplied: set[str]) -> Parameters:
    """Every parameter, because SAM ignores a misspelt one and keeps a removed one's old value."""
    if type(given) is not dict:
        raise ValueError(f"{name} must be one table, headed [{name}]")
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
        if type(given.get(key)) is dict:
            raise ValueError(f"[{name}] {key} must be a value, not a table")
        values[key] = text(given.get(key, rules.get("Default"))).strip(" ")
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
