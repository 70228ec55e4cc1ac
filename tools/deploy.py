"""Deploy Makegood to one AWS account. `make deploy` and `make doctor` run this.

The whole configuration is checked before anything is built or changed.
"""

import argparse
import json
import os
import re
import ssl
import subprocess
import sys
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]
from deploy_account import Account, Stack, Stop
from deploy_changes import check_application, check_foundation
from deploy_config import INFRA, Deployment, Parameters, read, template

DIST = Path("dist")
SAM = os.environ.get("SAM", "sam")
MAKEGOOD = os.environ.get("MAKEGOOD", "makegood")
RDS_AUTHORITIES = "https://truststore.pki.rds.amazonaws.com/{region}/{region}-bundle.pem"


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


def check_sam_has_no_profile(named: Path | None) -> None:
    """SAM would go to that profile's account, and everything else to the usual one."""
    for folder in (Path(), INFRA):
        for file in [folder / named] if named else folder.glob("samconfig.*"):
            if file.is_file() and re.search(rb"(?m)^[^#\n]*\bprofile\W?\s*[=:]", file.read_bytes()):
                raise Stop(f"{file} names a profile; give it to every step, with --profile")


def deploy(
    account: Account, name: str, stack: str, values: Parameters, more: list[str]
) -> Parameters:
    """Returns the stack's outputs."""
    overrides = DIST / f"{name}-parameters.yaml"
    overrides.write_text(json.dumps(values, ensure_ascii=False, indent=2), encoding="utf-8")
    command = [SAM, "deploy", "--stack-name", stack, *account.options]
    command += ["--template-file", str(INFRA / f"{name}.yaml")]
    command += ["--parameter-overrides", f"file://{overrides}", "--resolve-s3"]
    command += ["--capabilities", "CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
    waiting = account.waiting_change_sets(stack)
    subprocess.run(
        [*command, "--no-fail-on-empty-changeset", "--confirm-changeset", *more], check=True
    )
    # SAM succeeds when a change set is declined.
    if account.waiting_change_sets(stack) - waiting:
        raise Stop(f"the change set for {stack} was not executed, so the deployment stops here")
    deployed = account.stack(stack)
    if not deployed or deployed.parameters.get("Release") != values.get("Release"):
        raise Stop(
            f"SAM did not deploy {stack} to account {account.id}; name the profile with --profile"
        )
    return deployed.outputs


def doctor(account: Account, file: Path, *options: str) -> int:
    command = [MAKEGOOD, "doctor", "--config", str(file), *options]
    return subprocess.run(command, env=account.environment(), check=False).returncode


def take_snapshot(
    deployment: Deployment, account: Account, application: Stack | None, foundation: Stack | None
) -> None:
    """Snapshots the database that is in use now, before either stack can change or replace it."""
    host = (
        (application and application.parameters.get("DatabaseHost"))
        or (foundation and foundation.outputs.get("DatabaseHost"))
        or (deployment.foundation is None and deployment.application["DatabaseHost"])
    )
    if not host:
        return
    # An earlier release cannot use a half-upgraded database, so that snapshot gets another name.
    when = "during" if application and account.is_cutover_unfinished(deployment.name) else "before"
    snapshot = f"{deployment.name}-{when}-{datetime.now(UTC):%Y-%m-%d-%H-%M-%S}"
    print(f"Taking the snapshot {snapshot}, which can take minutes", flush=True)
    account.snapshot(host, snapshot)


def release(deployment: Deployment, account: Account, more: list[str], snapshots: bool) -> None:
    name, values = deployment.name, deployment.application
    foundation = f"{name}-foundation"
    application = account.stack(name)
    live = None if deployment.foundation is None else account.stack(foundation)
    if deployment.foundation is not None and live:
        check_foundation(foundation, live.parameters, deployment.foundation)
    if application:
        check_application(application.parameters, values)
    subprocess.run(["make", "package", f"ARCHITECTURE={values['Architecture']}"], check=True)
    if snapshots:
        take_snapshot(deployment, account, application, live)

    outputs = {}
    if deployment.foundation is not None:
        outputs = deploy(account, "foundation", foundation, deployment.foundation, more)
        account.protect(foundation, deployment.protects_stacks)
        outputs["OutboundAddresses"] = account.addresses(outputs["OutboundAddresses"])
        wanted = template("application")["Parameters"].keys() & outputs.keys()
        values |= {key: outputs.pop(key) for key in wanted}
    values["Release"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    outputs |= deploy(account, "application", name, values, more)
    account.protect(name, deployment.protects_stacks)
    if application:
        account.finish_upgrade(name)
    print("".join(f"\n{key:20} {value}" for key, value in sorted(outputs.items())), flush=True)


def run(options: argparse.Namespace, more: list[str]) -> int:
    deployment = read(options.file)
    if options.stack_name or options.region not in (None, deployment.region):
        raise ValueError("name and region are set here, not with --stack-name or --region")
    if not options.profile:
        check_sam_has_no_profile(options.config_file)
    if options.config_file:
        more += ["--config-file", str(options.config_file)]
    account = Account(deployment, options.profile)
    if not options.doctor:
        write_authorities(deployment)
    if not options.skip_doctor:
        subprocess.run(["make", "command"], check=True)
    if options.doctor:
        return doctor(account, options.file, *more)
    if not options.skip_doctor and doctor(account, options.file, "--before"):
        raise Stop("nothing was deployed; fix what failed, or pass ARGS=--skip-doctor")
    release(deployment, account, more, not options.skip_snapshot)
    if not options.skip_doctor:
        print("\nDeployed. `make doctor` repeats these checks.\n", flush=True)
        try:
            doctor(account, options.file, "--after")
        except (OSError, BotoCoreError, ClientError) as error:
            print(f"They could not be run: {error}")
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `sam deploy`.", allow_abbrev=False
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--profile")
    parser.add_argument("--doctor", action="store_true", help="only run `makegood doctor`")
    parser.add_argument("--skip-doctor", action="store_true")
    parser.add_argument("--skip-snapshot", action="store_true")
    parser.add_argument("--config-file", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--region", help=argparse.SUPPRESS)
    parser.add_argument("--stack-name", help=argparse.SUPPRESS)
    options, more = parser.parse_known_args()
    file = options.file
    if not file.exists():
        sys.exit(f"error: there is no {file}; start from a copy of infra/deploy.example.toml")
    try:
        sys.exit(run(options, more))
    except ValueError as error:
        sys.exit(f"error: {file}: {error}")
    except (Stop, OSError, BotoCoreError, ClientError) as error:
        sys.exit(f"error: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: `{' '.join(error.cmd[:2])}` failed")


if __name__ == "__main__":
    main()
